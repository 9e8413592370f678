"""What the lesson's arithmetic rests on: `Operation`, float64's edge cases, and the second pass."""
