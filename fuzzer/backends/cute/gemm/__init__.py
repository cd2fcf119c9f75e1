"""Spells a GEMM configuration as a CuTe DSL kernel."""
