"""Scalar programs for Warp."""
