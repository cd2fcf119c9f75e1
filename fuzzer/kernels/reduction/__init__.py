"""Cuts the source of a failing kernel file down to a repro."""
