"""CuTe DSL: refusal in a build for sm_90. Exits 0 once that is fixed."""

import importlib.metadata

import cutlass
import cutlass.cute as cute

THREADS = 1


@cute.struct
class Shared0:
    values: cute.struct.MemRange[cutlass.Int32, THREADS]


@cute.kernel
def kernel():
    tid = cutlass.Int32(cute.arch.thread_idx()[0])
    memory = cutlass.utils.SmemAllocator()
    s0 = memory.allocate(Shared0)
    s0.values.get_tensor(cute.make_layout(THREADS))[tid] = cutlass.Int32(1)
    if cutlass.Boolean(True):
        s0.values.get_tensor(cute.make_layout(THREADS))[tid] = s0.values.get_tensor(cute.make_layout(THREADS))[tid]


@cute.jit
def host():
    kernel().launch(grid=(1, 1, 1), block=(THREADS, 1, 1))


print("nvidia-cutlass-dsl", importlib.metadata.version("nvidia-cutlass-dsl"), flush=True)
cute.compile(host, options="--gpu-arch sm_90")
