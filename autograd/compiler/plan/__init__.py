"""From a graph to a plan of loops and matrix products."""
