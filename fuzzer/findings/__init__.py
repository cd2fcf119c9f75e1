"""From a failure to a corpus entry, and back."""
