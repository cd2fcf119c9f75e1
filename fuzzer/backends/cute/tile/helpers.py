"""The functions that emitted CuTe kernels call, as text."""

FRAGMENT = '''
def share(tile, tid):
    """The elements of a tile that one thread handles."""
    threads = ()
    for mode in reversed(tile.shape):
        threads = (math.gcd(cute.size(mode), THREADS // math.prod(threads)), *threads)
    return cute.local_partition(tile, cute.make_layout(threads), tid)
'''

FRAGMENT_BLOCK = '''
def share(tile, tid):
    """The block of a tile that one thread handles."""
    threads, block = (), ()
    for mode in reversed(tile.shape):
        runs = cute.size(mode) // math.gcd(cute.size(mode), 1 if threads else {run})
        threads = (math.gcd(runs, THREADS // math.prod(threads)), *threads)
        block = (cute.size(mode) // threads[0], *block)
    return cute.local_tile(tile, block, cute.idx2crd(tid, threads))
'''

TRANSPOSE = """
def transpose(tile):
    return cute.make_tensor(tile.iterator, cute.select(tile.layout, [1, 0]))
"""

PERMUTE = """
def permute(tile, axes):
    return cute.make_tensor(tile.iterator, cute.select(tile.layout, list(axes)))
"""

BROADCAST = """
def broadcast(tile, shape):
    stride = [0 if extent == 1 else step for extent, step in zip(tile.shape, tile.stride)]
    stride = (0,) * (len(shape) - len(stride)) + tuple(stride)
    return cute.make_tensor(tile.iterator, cute.make_layout(shape, stride=stride))
"""

SLICE = """
def sliced(tile, start, shape, steps):
    layout = cute.make_layout(shape, stride=tuple(a * b for a, b in zip(tile.stride, steps)))
    return cute.make_tensor(cute.domain_offset(start, tile).iterator, layout)
"""

PER_ELEMENT = '''
def per_element(function, dtype, *vectors):
    """Applies a function of scalars to vectors."""
    result = cute.make_rmem_tensor(vectors[0].shape, dtype)
    for at in range(cute.size(result)):
        result[at] = function(*(vector[at] for vector in vectors))
    return result.load()
'''

MAGNITUDE = """
def magnitude(x):
    return cutlass.max(x, -x)
"""

WHERE = {
    "abs": """
def absolute(x):
    zero = cute.zeros_like(x)
    return cute.where(x < zero, zero - x, x)
""",
    "min": """
def smaller(x, y):
    return cute.where(x < y, x, y)
""",
    "max": """
def larger(x, y):
    return cute.where(x > y, x, y)
""",
}

TILED_COPY = """
def tiled_copy(source, target, op, bits, threads, values, tid):
    atom = cute.make_copy_atom(op, source.element_type, num_bits_per_copy=bits)
    mine = cute.make_tiled_copy_tv(atom, threads, cute.make_layout(values)).get_slice(tid)
    cute.copy(atom, mine.partition_S(source), mine.partition_D(target))
"""

THROUGH_REGISTERS = """
def through_registers(source, target):
    fragment = cute.make_fragment_like(source)
    cute.autovec_copy(source, fragment)
    cute.autovec_copy(fragment, target)
"""

INSIDE = '''
def inside(points, shape):
    """For each coordinate, whether it lies within the shape."""
    mask = cute.make_rmem_tensor(points.shape, cutlass.Boolean)
    for at in range(cute.size(mask)):
        mask[at] = cute.elem_less(points[at], shape)
    return mask
'''

PREDICATED_COPY = """
def predicated_copy(mask, source, target):
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), source.element_type)
    mask, source, target = (
        cute.make_tensor(x.iterator, cute.prepend(x.layout, cute.make_layout(1)))
        for x in (mask, source, target)
    )
    cute.copy(atom, source, target, pred=mask)
"""

TILED_MMA = '''
@cute.jit
def mma(acc, a, b, op: cutlass.Constexpr, atoms: cutlass.Constexpr, tid):
    """acc += a @ b.T"""
    tiled = cute.make_tiled_mma(op, atoms)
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

LDMATRIX_MMA = '''
@cute.jit
def mma_ldmatrix(acc, a, b, ops: cutlass.Constexpr, warps: cutlass.Constexpr, tid):
    """acc += a @ b.T. `ops` are the mma and the loads of a and b."""
    tiled = cute.make_tiled_mma(ops[0], warps)
    mine = tiled.get_slice(tid)
    copy_a = cute.make_tiled_copy_A(cute.make_copy_atom(ops[1], a.element_type), tiled)
    copy_b = cute.make_tiled_copy_B(cute.make_copy_atom(ops[2], b.element_type), tiled)
    lane_a, lane_b = copy_a.get_slice(tid), copy_b.get_slice(tid)
    my_a, my_b, my_acc = lane_a.partition_S(a), lane_b.partition_S(b), mine.partition_C(acc)
    depth = ops[0].shape_mnk[2]
    x = tiled.make_fragment_A(mine.partition_A(cute.local_tile(a, (a.shape[0], depth), (0, 0))))
    y = tiled.make_fragment_B(mine.partition_B(cute.local_tile(b, (b.shape[0], depth), (0, 0))))
    to_x, to_y = lane_a.retile(x), lane_b.retile(y)
    total = tiled.make_fragment_C(my_acc)
    total.store(my_acc.load())
    for k in range(cute.size(my_a, mode=[2])):
        cute.copy(copy_a, my_a[None, None, k], to_x[None, None, 0])
        cute.copy(copy_b, my_b[None, None, k], to_y[None, None, 0])
        cute.gemm(tiled, total, x, y, total)
    my_acc.store(total.load())
'''

BROADCAST_PRODUCT = '''
def product(a, b, dtype):
    """a @ b. A mode of stride 0 gives both factors the shape (m, k, n)."""
    shape = (*a.shape, b.shape[1])
    x = cute.make_tensor(a.iterator, cute.make_layout(shape, stride=(*a.stride, 0)))
    y = cute.make_tensor(b.iterator, cute.make_layout(shape, stride=(0, *b.stride)))
    terms = x.load().to(dtype) * y.load().to(dtype)
    return terms.reduce(cute.ReductionOp.ADD, dtype(0), (None, 1, None))
'''

VALUE_PRODUCT = '''
def value_product(a, b, dtype):
    """a @ b. The multiplication broadcasts both factors to (m, k, n)."""
    x = a.load().to(dtype).reshape((*a.shape, 1))
    y = b.load().to(dtype).reshape((1, *b.shape))
    return (x * y).reduce(cute.ReductionOp.ADD, dtype(0), (None, 1, None))
'''
