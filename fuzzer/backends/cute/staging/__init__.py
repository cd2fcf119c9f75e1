"""The `staging` family: the layouts that the GEMM helpers give to tiles in shared memory."""
