"""Tile programs: what one is, how it is drawn, and how it is made smaller."""
