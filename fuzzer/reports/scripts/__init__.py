"""The parts of a repro or an exported test: data, checks, the control and their layout."""
