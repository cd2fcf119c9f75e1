"""Tile programs in CuTe DSL, where the emitter itself divides each tile among the threads."""
