"""Scalar programs whose values may also be tiles. A block then plays the thread."""
