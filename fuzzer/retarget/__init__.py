"""Runs the code that cuTile makes for another GPU on the local one.

A toolchain's interpreter loads this package by its path, through `main.py`. So it imports nothing
else of this project, and its own modules only by relative imports.
"""


class NotRunnable(Exception):
    """The kernel compiled, but the local GPU has no exact equivalent of it."""
