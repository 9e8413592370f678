"""What `nn.py` and `optim.py` need besides their mathematics: checks, names and stored state."""
