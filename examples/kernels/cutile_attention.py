"""Attention in cuTile with an online softmax, causal or not, over a ragged sequence."""

import math

import cuda.tile as ct
import cupy as cp
import numpy as np

PARAMETERS = {"tq": [32, 64], "tk": [32, 64], "causal": [False, True]}
RTOL, ATOL = 2e-3, 2e-3  # the weights are rounded to f16 for the second product
HEADS, LENGTH, DEPTH = 3, 200, 64

Int, ZERO = ct.Constant[int], ct.PaddingMode.ZERO


@ct.kernel
def attention(q, k, v, out, scale: float, TQ: Int, TK: Int, CAUSAL: ct.Constant[bool]):
    i, head = ct.bid(0), ct.bid(1)
    queries = ct.load(q, (head, i, 0), (1, TQ, DEPTH), padding_mode=ZERO).reshape((TQ, DEPTH))
    rows = i * TQ + ct.arange(TQ, dtype=ct.int32)[:, None]
    peak = ct.full((TQ, 1), -math.inf, ct.float32)
    weight = ct.zeros((TQ, 1), ct.float32)
    total = ct.zeros((TQ, DEPTH), ct.float32)
    for j in range(ct.cdiv(k.shape[1], TK)):
        keys = ct.load(k, (head, j, 0), (1, TK, DEPTH), padding_mode=ZERO).reshape((TK, DEPTH))
        values = ct.load(v, (head, j, 0), (1, TK, DEPTH), padding_mode=ZERO).reshape((TK, DEPTH))
        scores = ct.mma(queries, keys.transpose(), ct.zeros((TQ, TK), ct.float32)) * scale
        columns = j * TK + ct.arange(TK, dtype=ct.int32)[None, :]
        seen = columns < k.shape[1]
        if CAUSAL:
            seen = seen & (columns <= rows)
        scores = ct.where(seen, scores, -math.inf)
        new_peak = ct.maximum(peak, ct.max(scores, 1, keepdims=True))
        weights, decay = ct.exp(scores - new_peak), ct.exp(peak - new_peak)
        weight = weight * decay + ct.sum(weights, 1, keepdims=True)
        total = ct.mma(weights.astype(v.dtype), values, total * decay)
        peak = new_peak
    ct.store(out, (head, i, 0), (total / weight).astype(out.dtype).reshape((1, TQ, DEPTH)))


def arrays(data, **_):
    shape = HEADS, LENGTH, DEPTH
    return *(data.normal(shape, "float16") for _ in "qkv"), data.output(shape, "float16")


def launch(q, k, v, out, *, tq, tk, causal):
    arguments = q, k, v, out, DEPTH**-0.5, tq, tk, causal
    ct.launch(cp.cuda.get_current_stream(), (ct.cdiv(LENGTH, tq), HEADS), attention, arguments)


def reference(q, k, v, out, *, causal, **_):
    weights = np.exp(q @ k.mT * DEPTH**-0.5)
    weights = np.tril(weights) if causal else weights
    out[...] = weights @ v / weights.sum(-1, keepdims=True)
