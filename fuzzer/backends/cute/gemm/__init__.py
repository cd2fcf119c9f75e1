"""The `gemm` family: GEMM configurations, built through the Hopper and Blackwell helpers."""
