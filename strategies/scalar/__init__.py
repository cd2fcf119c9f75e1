"""Scalar programs: plain Python over numbers and small aggregates, run once for each thread."""
