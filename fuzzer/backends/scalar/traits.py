"""The traits of a scalar program, and how to take features out of it while keeping the rest."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

from msgspec.structs import replace

from strategies.case import InvalidCase
from strategies.scalar.nodes import Apply, Call, Const, Helper, Kernel, Let, Program
from strategies.scalar.ops.scalars import COMPARISONS
from strategies.scalar.shrinking.declaration_moves import inlined, retyped
from strategies.scalar.shrinking.expression_moves import simpler_values
from strategies.scalar.shrinking.statement_moves import simpler_statements
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.tree import replaced
from strategies.scalar.types import ALGEBRAIC, NUMERIC, RECORDS
from strategies.scalar.validate import GRADIENT, covered

# No program does without these, so `--only` and `--without` do not know them.
UBIQUITOUS = frozenset({"kernel", "name", "const", "element", "let", "store"})
# And nearly every program needs these just to get a value to an output.
GLUE = UBIQUITOUS | {
    "f32",
    "i32",
    "bool",
    "make",
    "part",
    "each",
    "call",
    "aggregate-array",
    "tuple-assignment",
}

ALIKE: Mapping[str, Sequence[str]] = {
    "comparison": COMPARISONS,
    "narrow integer": ("i8", "u8", "i16", "u16"),
    "wide integer": ("i64", "u64"),
    "extreme": ("min", "max"),
    "addition": ("add", "sub"),
    "load of a shared row": ("shared-load",),
    "load of an output": ("load-and-store",),
    "unpack/direct": ("unpack/direct", "unpack/fresh"),
    "comparison of structs": ("struct-eq", "struct-ne", "struct-lt"),
    "array view": ("element/chained", "element/column", "element/reversed"),
    "short circuit": ("both", "either"),
    "loop exit": ("break", "continue"),
    "algebraic type": ALGEBRAIC,
    "carried algebraic type": tuple(f"carried-{kind}" for kind in ALGEBRAIC),
    "named constant": tuple(
        f"const/{form}" for form in ("global", "attribute", "closure", "enum", "looked-up")
    ),
}
CIRCUMSTANCES = frozenset(
    {
        *("if", "else", "for", "unrolled", "nested-loop", "assign", "augmented", "helper"),
        *("run-time-index", "several-kernels", GRADIENT),
        *("addition", "load of a shared row", "load of an output"),
        *(*NUMERIC, "narrow integer", "wide integer", "algebraic type", *RECORDS),
    }
)
# A shrunk program keeps these only to feed the trait that they are listed under.
_IMPLIED = {
    **{name: {"comparison"} for name in ("if", "choose", "select", "short circuit", "not")},
    "run-time-index": {"mod"},
    "augmented": {"addition"},
    "unpack": {"tuple"},
    "part-assignment": {"zero"},
}


def needed(traits: frozenset[str]) -> frozenset[str]:
    return traits.difference(*(_IMPLIED.get(trait, ()) for trait in traits))


def without(program: Program, features: Set[str], settle: Callable[[Program], Program]) -> Program:
    """Edits the sites with these features one by one. Raises `InvalidCase` if one must stay."""

    def count(candidate: Program) -> int:
        uses = sum(not features.isdisjoint(site.features) for site in sites(candidate))
        return uses + len(covered(candidate) & features)

    while remaining := count(program):
        for candidate in _edits(program, features):
            with contextlib.suppress(InvalidCase):
                if count(settled := settle(candidate)) < remaining:
                    program = settled
                    break
        else:
            raise InvalidCase(f"{', '.join(sorted(features))} cannot be taken out")
    return program


def _edits(program: Program, features: Set[str]) -> Iterator[Program]:
    """Candidates that lose a use of a feature, starting with those that lose least else."""
    options = tuple(name for name in program.options if name not in features)
    yield replace(program, options=options, gradient=program.gradient and GRADIENT not in features)
    yield from (retyped(program, dtype) for dtype in NUMERIC if dtype in features)
    having = [site for site in sites(program) if not features.isdisjoint(site.features)]
    for site in having:
        yield from _edits_of(program, site, features)
    yield from (replaced(program, site.path, []) for site in reversed(having) if site.is_statement)


def _edits_of(program: Program, site: Site, features: Set[str]) -> Iterator[Program]:
    node = site.node
    if f"{site.construct}/{getattr(node, 'form', None)}" in features:
        yield replaced(program, site.path, replace(node, form=None))
    elif isinstance(node, Kernel):
        yield replaced(program, site.path, [])
    elif isinstance(node, Helper | Apply):
        name = node.name if isinstance(node, Helper) else node.helper
        for call in (s for s in sites(program) if getattr(s.node, "helper", None) == name):
            yield from inlined(program, call)
            yield from simpler_values(program, call)
    elif site.is_statement:
        yield from (replaced(program, site.path, block) for block in simpler_statements(site))
        if "reused-name" in features or not isinstance(node, Let):
            yield replaced(program, site.path, [])
    else:
        if isinstance(node, Call) and site.type:  # a sum keeps what both operands compute
            alike = tuple(
                x for x, t in zip(node.args, site.operands, strict=True) if t == site.type
            )
            yield replaced(program, site.path, Call("add", alike[-2:], site.type))
        yield from simpler_values(program, site)
        if "run-time-index" in site.features:
            field = "slot" if site.construct == "element" else "index"
            yield replaced(program, (*site.path, field), Const(0))
