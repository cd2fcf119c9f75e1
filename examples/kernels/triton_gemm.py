"""An autotuned Triton matrix product, on sizes that no tile divides."""

import triton
import triton.language as tl

PARAMETERS = {"dtype": ["float16", "float32"]}
M, N, K = 200, 136, 168


@triton.autotune(
    configs=[
        triton.Config({"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32}, num_warps=2, num_stages=2),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 32, "BLOCK_K": 32}, num_warps=4, num_stages=4),
        triton.Config({"BLOCK_M": 64, "BLOCK_N": 64, "BLOCK_K": 64}, num_warps=4, num_stages=3),
    ],
    key=["m", "n", "k"],
)
@triton.heuristics({"EVEN_K": lambda args: args["k"] % args["BLOCK_K"] == 0})
@triton.jit
def matmul(
    a, b, out, m, n, k,
    BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr, EVEN_K: tl.constexpr,
):  # fmt: skip
    rows = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        depths = start + tl.arange(0, BLOCK_K)
        in_a, in_b = rows < m, columns < n
        if not EVEN_K:
            in_a &= depths[None, :] < k
            in_b &= depths[:, None] < k
        x = tl.load(a + rows * k + depths[None, :], mask=in_a, other=0.0)
        y = tl.load(b + depths[:, None] * n + columns, mask=in_b, other=0.0)
        total = tl.dot(x, y, total)
    tl.store(out + rows * n + columns, total, mask=(rows < m) & (columns < n))


def arrays(data, *, dtype):
    return data.exact((M, K), dtype), data.exact((K, N), dtype), data.output((M, N), "float32")


def launch(a, b, out, **_):
    def grid(meta):
        return triton.cdiv(M, meta["BLOCK_M"]), triton.cdiv(N, meta["BLOCK_N"])

    matmul[grid](a, b, out, M, N, K)


def reference(a, b, out, **_):
    out[...] = a @ b
