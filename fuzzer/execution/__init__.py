"""Runs cases: toolchains, worker processes and the verdict on one case."""
