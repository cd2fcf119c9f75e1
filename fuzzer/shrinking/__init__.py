"""Reduces a failing case while it keeps its signature."""
