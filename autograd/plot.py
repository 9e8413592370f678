"""Plots of training, drawn with matplotlib. Each takes `ax=` and returns the axes."""

from .teaching.watching.plots import decision_boundary, gradient_flow, loss_curve

__all__ = ["decision_boundary", "gradient_flow", "loss_curve"]
