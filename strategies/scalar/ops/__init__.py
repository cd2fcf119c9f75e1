"""The ops of scalar programs: for each, its typing and its meaning."""
