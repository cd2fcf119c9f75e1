"""Runs the same cases on two toolchains, to say whether an upgrade is safe."""
