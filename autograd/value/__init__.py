"""The base classes of `Value`: all that it does besides the lesson's calculus."""
