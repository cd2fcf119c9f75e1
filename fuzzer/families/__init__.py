"""The kinds of case: tile programs for every DSL, and two more for CuTe DSL."""
