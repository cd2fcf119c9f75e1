"""Runs a user's kernel file inside a toolchain's interpreter.

A worker loads this package by its path, so it imports nothing else of this project. Repros quote
`data.py` and `host.py`, which therefore do not import each other either.
"""
