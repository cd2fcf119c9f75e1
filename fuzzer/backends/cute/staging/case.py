"""The tiles that a kernel stages in shared memory. The classes are the corpus format: only add."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from strategies.case import Case, InvalidCase, Node

MAX_BUFFERS = 6
MAX_EXTENT = 256  # of a tile that TMA moves
ATOM_ROWS, UNIT_BITS = 8, 128  # a layout atom is eight rows of one or more 16-byte units

Helper = Literal["hopper-epi", "hopper-a", "hopper-b", "blackwell-epi", "blackwell-operand"]
Extent = Annotated[int, Meta(ge=ATOM_ROWS, le=MAX_EXTENT, multiple_of=ATOM_ROWS)]


class Element(NamedTuple):
    spelling: str
    bits: int  # as the DSL counts them

    @property
    def stored_bits(self) -> int:
        return 8 if self.bits == 1 else self.bits


# The DSL's scalar types, but for fp6, of which a 16-byte unit holds no whole number.
ELEMENTS = {
    "f16": Element("Float16", 16),
    "bf16": Element("BFloat16", 16),
    "f32": Element("Float32", 32),
    "tf32": Element("TFloat32", 32),
    "f64": Element("Float64", 64),
    **{f"i{bits}": Element(f"Int{bits}", bits) for bits in (8, 16, 32, 64, 128, 4)},
    **{f"u{bits}": Element(f"Uint{bits}", bits) for bits in (8, 16, 32, 64, 128)},
    "e4m3": Element("Float8E4M3FN", 8),
    "e5m2": Element("Float8E5M2", 8),
    "e8m0": Element("Float8E8M0FNU", 8),
    "e2m1": Element("Float4E2M1FN", 4),
    "bool": Element("Boolean", 1),
}


class Buffer(Node, frozen=True):
    """Some stages of one tile. A field's default is its simplest value."""

    helper: Helper
    dtype: Annotated[str, Meta(max_length=8)] = "f16"
    length: Extent = 64  # along the contiguous axis
    lines: Extent = 8  # along the other
    column_major: bool = False
    stages: Annotated[int, Meta(ge=1, le=8)] = 1
    advised: bool = False  # the shape is a CTA's, of which another helper picks the part to stage

    @property
    def shape(self) -> tuple[int, int]:
        return (self.length, self.lines) if self.column_major else (self.lines, self.length)

    @property
    def is_epilogue(self) -> bool:
        return self.helper.endswith("-epi")


class StagingCase(Node, Case, frozen=True, tag_field="family", tag="staging"):
    buffers: Annotated[tuple[Buffer, ...], Meta(min_length=1, max_length=MAX_BUFFERS)]


def broken_constraint(buffer: Buffer) -> str | None:
    if not (element := ELEMENTS.get(buffer.dtype)):
        return "the DSL has the dtype"
    rows, columns = buffer.shape
    constraints = {
        "a line is whole 16-byte units": buffer.length * element.stored_bits % UNIT_BITS == 0,
        "no mma has Boolean factors": buffer.is_epilogue or buffer.dtype != "bool",
        "only an epilogue has an advised tile": buffer.is_epilogue or not buffer.advised,
        # The advice may not divide other shapes, and Blackwell's refuses a narrower one.
        "a CTA's tile has the shape of an mma": not buffer.advised
        or (rows in (64, 128) and columns in (128, 256)),
    }
    return next((text for text, holds in constraints.items() if not holds), None)


def validate(case: StagingCase) -> None:
    for constraint in filter(None, map(broken_constraint, case.buffers)):
        raise InvalidCase(f"a buffer breaks a constraint: {constraint}")
