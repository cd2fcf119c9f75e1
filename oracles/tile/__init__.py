"""The NumPy interpreter of tile programs, and the error bounds that it derives."""
