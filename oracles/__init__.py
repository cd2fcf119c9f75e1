"""What the answer must be: input data, the NumPy reference, error bounds and comparison."""
