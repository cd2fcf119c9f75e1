"""Triton as a backend."""
