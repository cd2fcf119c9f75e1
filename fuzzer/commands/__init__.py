"""One module for each command of `python -m fuzzer`. `run` returns the exit status."""
