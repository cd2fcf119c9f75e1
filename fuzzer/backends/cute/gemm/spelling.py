"""Names of the DSL, some of which moved between releases."""

from collections.abc import Iterable

from fuzzer.backends.cute.gemm.case import GemmCase, Operand

Release = tuple[int, ...]

DTYPES = {
    "f16": "cutlass.Float16",
    "bf16": "cutlass.BFloat16",
    "tf32": "cutlass.TFloat32",
    "f32": "cutlass.Float32",
    "i8": "cutlass.Int8",
    "u8": "cutlass.Uint8",
    "i32": "cutlass.Int32",
    "e4m3": "cutlass.Float8E4M3FN",
    "e5m2": "cutlass.Float8E5M2",
    "e2m1": "cutlass.Float4E2M1FN",
    "e8m0": "cutlass.Float8E8M0FNU",
}


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def block(header: str | None, lines: Iterable[str]) -> list[str]:
    return [f"{header}:", *indent(lines)] if header else list(lines)


def module(case: GemmCase) -> str:
    return "warpgroup" if case.unit == "wgmma" else "tcgen05"


def moved_imports(case: GemmCase, release: Release) -> set[str]:
    """The imports of names that moved, for this release. The old homes warn on newer ones."""
    majors = "cutlass.cute.nvgpu" + (f".{module(case)}" if release < (4, 5) else "")
    return {
        f"from {majors} import OperandMajorMode",
        f"from cutlass.{'utils' if release < (4, 8) else 'memory'} import SmemAllocator",
        f"from cutlass.{'utils' if release < (4, 8) else 'tensor_utils'} import LayoutEnum",
    }


def global_space(release: Release) -> str:
    return f"{'cute' if release < (4, 6) else 'cutlass'}.AddressSpace.gmem"


def major_mode(major: str) -> str:
    return f"OperandMajorMode.{major.upper()}"


def layout_enum(major: str) -> str:
    return "LayoutEnum.ROW_MAJOR" if major in ("k", "n") else "LayoutEnum.COL_MAJOR"


def smem_atom(case: GemmCase, operand: Operand) -> str:
    width = "INTER" if operand.swizzle == 16 else f"SW{operand.swizzle}"
    kind = f"{module(case)}.SmemLayoutAtomKind.{operand.major.upper()}_{width}"
    return f"{module(case)}.make_smem_layout_atom({kind}, {operand.name.upper()})"


def one_stage(case: GemmCase, layout: str, rank: int) -> str:
    """The code of `layout` without its last mode, which counts stages."""
    if case.select_stage:
        return f"cute.select({layout}, mode={list(range(rank))})"
    return f"cute.slice_({layout}, {(None,) * rank + (0,)})"


def is_clustered(case: GemmCase) -> bool:
    return case.ctas == 2 or case.cluster != (1, 1)


def meet(case: GemmCase) -> list[str]:
    """A barrier for all the threads that may write to this CTA's shared memory."""
    if is_clustered(case):
        return ["cute.arch.cluster_arrive()", "cute.arch.cluster_wait()"]
    return ["cute.arch.sync_threads()"]
