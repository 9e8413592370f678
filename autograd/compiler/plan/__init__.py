"""Plan how a program runs: in which loops, in which vector lanes, and at which addresses."""
