"""The `scalar` family, and what its emitters for the DSLs have in common."""
