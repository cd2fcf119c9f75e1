"""GEMM configurations: what one is, which are legal, and how to draw and shrink one."""
