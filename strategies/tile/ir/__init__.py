"""Tile programs as frozen data, with the op table and the validator."""
