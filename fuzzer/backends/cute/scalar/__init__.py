"""Scalar programs for CuTe DSL."""
