"""The functions that emitted CuTe kernels call, as text."""

SHARE = '''
def share(tile, tid):
    """The elements of a tile that one thread handles."""
    threads = ()
    for extent in reversed(tile.shape):
        threads = (math.gcd(extent, THREADS // math.prod(threads)), *threads)
    return cute.local_partition(tile, cute.make_layout(threads), tid)
'''

TRANSPOSE = """
def transpose(tile):
    return cute.make_tensor(tile.iterator, cute.select(tile.layout, [1, 0]))
"""

BROADCAST = """
def broadcast(tile, shape):
    stride = [0 if extent == 1 else step for extent, step in zip(tile.shape, tile.stride)]
    stride = (0,) * (len(shape) - len(stride)) + tuple(stride)
    return cute.make_tensor(tile.iterator, cute.make_layout(shape, stride=stride))
"""

TENSOR_CORE_MMA = '''
@cute.jit
def mma(acc, a, b, op: cutlass.Constexpr, warps: cutlass.Constexpr, tid):
    """acc += a @ b.T on tensor cores."""
    tiled = cute.make_tiled_mma(op, warps)
    mine = tiled.get_slice(tid)
    my_a, my_b, my_acc = mine.partition_A(a), mine.partition_B(b), mine.partition_C(acc)
    total = tiled.make_fragment_C(my_acc)
    total.store(my_acc.load())
    for k in range(cute.size(my_a, mode=[2])):
        step_a, step_b = my_a[None, None, k], my_b[None, None, k]
        x = cute.make_rmem_tensor(step_a.shape, a.element_type)
        y = cute.make_rmem_tensor(step_b.shape, b.element_type)
        x.store(step_a.load())
        y.store(step_b.load())
        cute.gemm(tiled, total, x, y, total)
    my_acc.store(total.load())
'''
