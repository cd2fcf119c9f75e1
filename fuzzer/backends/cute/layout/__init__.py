"""Chains of CuTe layout operations: their syntax, model, strategy and shrink moves."""
