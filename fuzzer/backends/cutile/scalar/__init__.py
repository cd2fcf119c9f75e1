"""Scalar programs for cuTile."""
