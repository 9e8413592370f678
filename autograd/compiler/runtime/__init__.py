"""Run programs: for one call, for the rows of tables, and as a training loop."""
