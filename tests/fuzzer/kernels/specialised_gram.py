"""Sums the Gram matrices of some tiles. Triton fails on it with `warp_specialize`: triton#9728."""

import triton
import triton.language as tl


@triton.autotune([triton.Config({"SPLIT": split}) for split in (False, True)], key=[])
@triton.jit
def gram(tiles, out, count, scale, SPLIT: tl.constexpr):
    cells = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for at in tl.range(count, warp_specialize=SPLIT):
        tile = tl.load(tiles + at * 4096 + cells)
        total = tl.dot(tile, tile.T, total)
    total *= scale
    tl.store(out + cells, total)


def arrays(data):
    return data.exact((3, 64, 64), "float16"), data.output((64, 64), "float32")


def launch(tiles, out):
    gram[(1,)](tiles, out, len(tiles), scale=0.5)


def reference(tiles, out):
    out[...] = 0.5 * (tiles @ tiles.transpose(0, 2, 1)).sum(0)
