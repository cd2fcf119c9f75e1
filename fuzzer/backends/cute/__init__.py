"""The CuTe DSL backend."""
