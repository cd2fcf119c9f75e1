"""One trial in, one verdict out: toolchains, worker processes and the sanitizer."""
