"""The whole module: constants, the kernel, and the host code that builds and launches it."""

from fuzzer.backends.cute.gemm import spelling
from fuzzer.backends.cute.gemm.blackwell import blackwell
from fuzzer.backends.cute.gemm.case import BITS, GemmCase
from fuzzer.backends.cute.gemm.constraints import Machine
from fuzzer.backends.cute.gemm.hopper import hopper
from fuzzer.backends.cute.gemm.kernel import BOUNDED_WAIT, kernel_body
from fuzzer.backends.cute.gemm.parts import Parts
from fuzzer.backends.cute.gemm.spelling import DTYPES, block
from fuzzer.backends.source import Source

_WITHOUT_A_DRIVER = (
    "# This release asks for a driver when the target is its default one, which is sm_100a.",
    'cutlass.cutlass_dsl.CuTeDSL._get_dsl().envar.arch = "sm_100f"',
)


def emit(case: GemmCase, machine: Machine) -> Source:
    parts = hopper(case) if case.unit == "wgmma" else blackwell(case, machine.release)
    tensors = {"a": "A", "b": "B", "out": "OUT"}
    if case.scales:
        tensors |= {"sfa": "SCALE", "sfb": "SCALE"}
    names = ["mma", "cluster", *tensors, *parts.passed, *_trips(case)]
    # 4.3 prints an argument that has no annotation into the kernel's name, and fails on scales.
    parameters = ", ".join(name + ": cute.Tensor" * (name in ("sfa", "sfb")) for name in names)
    body = kernel_body(case, parts, list(tensors), machine.runs)
    sections = [
        _constants(case),
        [BOUNDED_WAIT] * (machine.runs and bool(parts.tma_loads)),
        ["@cute.kernel", *block(f"def kernel({parameters})", body)],
        _host(case, parts, list(tensors), ", ".join(names)),
        *_entry_points(case, machine, tensors),
    ]
    imports = {
        "import cutlass",
        "from cutlass import cute" + ", pipeline" * case.pipeline,
        f"from cutlass.cute.nvgpu import cpasync, {spelling.module(case)}",
        *["import functools"] * machine.runs,
        *spelling.moved_imports(case, machine.release),
        *parts.imports,
    }
    return Source(frozenset(imports), "\n\n".join("\n".join(x) for x in sections if x) + "\n")


def _trips(case: GemmCase) -> list[str]:
    return ["trips"] * case.has_trip_count


def _constants(case: GemmCase) -> list[str]:
    dtypes = (case.a, case.b or case.a, case.accumulator, case.output)
    cluster = (case.cluster[0] * case.ctas, case.cluster[1], 1)
    lines = [
        f"A, B, ACC, OUT = {', '.join(DTYPES[dtype] for dtype in dtypes)}",
        f"TILE, CLUSTER = {case.tile}, {cluster}",
        f"STAGES, AHEAD = {case.stages}, {case.stages - 1 - case.in_flight}",
        f"M, N, K = {', '.join(map(str, case.extents))}",
    ]
    if case.scales:
        dtype, _, length = case.scales.partition("x")
        lines.append(f"SCALE, BLOCK = {DTYPES[dtype]}, {length}")
    return lines


def _host(case: GemmCase, parts: Parts, tensors: list[str], passed: str) -> list[str]:
    parameters = [f"{name}: cute.Pointer" for name in tensors]
    scalars = [*_trips(case), *("mnk" if case.dynamic_shape else "")]
    parameters += [f"{name}: cutlass.Int32" for name in scalars]
    m, n, k = "mnk" if case.dynamic_shape else "MNK"
    lines = []
    for name, rows, columns, row_major in (
        ("a", m, k, case.a_major == "k"),
        ("b", n, k, case.b_major == "k"),
        ("out", m, n, case.out_major == "n"),
    ):
        dtype, _, width = case.matrices[name]
        pitch, unit = columns if row_major else rows, 128 // BITS[dtype]
        if case.dynamic_shape and width % unit == 0:
            pitch = f"cute.assume({pitch}, divby={unit})"
        shape, stride = f"{rows}, {columns}", f"{pitch}, 1" if row_major else f"1, {pitch}"
        if case.batches:
            shape += f", {case.batches}"
            stride += f", {pitch} * {rows if row_major else columns}"
        layout = f"cute.make_layout(({shape}), stride=({stride}))"
        lines.append(f"{name} = cute.make_tensor({name}, {layout})")
    for x in "ab" if case.scales else "":
        layout = f"scales.tile_atom_to_shape_SF({x}.shape, BLOCK)"
        lines.append(f"sf{x} = cute.make_tensor(sf{x}, {layout})")
    grid = (case.tiles[0] * case.ctas, case.tiles[1], case.batches or 1)
    cluster = ", cluster=CLUSTER" * spelling.is_clustered(case)
    lines += [
        f"cluster = cute.tiled_divide(cute.make_layout(CLUSTER), ({case.ctas},))",
        *parts.host,
        f"kernel({passed}).launch(",
        f"    grid={grid}, block=({case.threads}, 1, 1){cluster})",
    ]
    return ["@cute.jit", *block(f"def host({', '.join(parameters)})", lines)]


def _entry_points(case: GemmCase, machine: Machine, tensors: dict[str, str]) -> list[list[str]]:
    space = spelling.global_space(machine.release)
    pointer = block(
        "def pointer(dtype, address=0)",
        [f"return cute.runtime.make_ptr(dtype, address, {space}, assumed_align=16)"],
    )
    extents = ["M, N, K"] * case.dynamic_shape
    samples = [f"pointer({dtype})" for dtype in tensors.values()]
    samples += ["1"] * case.has_trip_count + extents
    options = [f"--gpu-arch {machine.arch}a"] * (not machine.runs)
    options += [f"--opt-level {case.opt_level}"] * (case.opt_level < 3)
    if options:
        samples.append(f'options="{" ".join(options)}"')
    body = [f"return cute.compile(host, {', '.join(samples)})"]
    if machine.arch == "sm_100" and machine.release < (4, 5):
        body[:0] = _WITHOUT_A_DRIVER
    build = block("def build()", body)
    if not machine.runs:
        return [pointer, build]
    arguments = [f"pointer({dtype}, {name}.data.ptr)" for name, dtype in tensors.items()]
    launch = block(
        f"def launch({', '.join([*tensors, *_trips(case)])})",
        [f"build()({', '.join([*arguments, *_trips(case), *extents])})"],
    )
    return [pointer, ["@functools.cache", *build], launch]
