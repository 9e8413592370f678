"""Marking a whole class: from what was handed in, to the gradebook."""

from .collecting import mark_class
from .marks import ClassMarks

__all__ = ["ClassMarks", "mark_class"]
