"""Tile programs in Triton."""
