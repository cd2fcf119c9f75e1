"""The corpus as one HTML page."""
