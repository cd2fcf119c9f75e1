"""CuTe DSL, compile mode: rejected. Exits 0 once it is accepted."""

import faulthandler
import importlib.metadata
import sys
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

def pointer(dtype, address=0):
    return cute.runtime.make_ptr(dtype, address, cute.AddressSpace.gmem, assumed_align=16)

def build():
    return cute.compile(host, options="--gpu-arch sm_90")

def main():
    print("expected: it compiles for sm_90", flush=True)
    build()
    print("actual: it does")

if __name__ == "__main__":
    installed = {d.name: d.version for d in importlib.metadata.distributions()}
    print(*(f"{n} {installed[n]}" for n in ["nvidia-cutlass-dsl", "nvidia-cutlass-dsl-libs-cu12", "nvidia-cutlass-dsl-libs-cu13"] if n in installed), flush=True)
    faulthandler.enable()
    sys.excepthook = sys.__excepthook__
    main()
