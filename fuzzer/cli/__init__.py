"""The command line. Each command is a module whose `run` returns the exit status."""
