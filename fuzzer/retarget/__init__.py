"""Runs the code that a DSL makes for another GPU on the local one.

A toolchain's interpreter loads this package by its path, through `main.py`. So it imports nothing
else of this project, and a backend's hooks import only this.
"""


class NotRunnable(Exception):
    """The kernel compiled, but the local GPU has no exact equivalent of it."""
