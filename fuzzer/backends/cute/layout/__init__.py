"""The `layout` family: chains of CuTe layout operations, with their model, strategy and moves."""
