"""Decides whether a failure is a bug that the corpus already has."""
