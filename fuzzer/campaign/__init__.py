"""The search loop, its statistics and its display."""
