"""A user's own kernel file: checking it, saying whose fault a failure is, and reducing it."""
