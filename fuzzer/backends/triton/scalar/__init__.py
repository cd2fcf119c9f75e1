"""Scalar programs for Triton."""
