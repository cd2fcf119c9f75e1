"""Describes a scalar program by its most telling construct, its type, and where it stands."""

from fuzzer.backends.description import Description, Wording, a, applied, dtype_name
from fuzzer.backends.scalar import traits
from fuzzer.backends.words import TELLING
from strategies.scalar.nodes import Assign, Call, For, Helper, If, Kernel, Let, Part, Program
from strategies.scalar.site import Site
from strategies.scalar.sites import sites
from strategies.scalar.types import Type

_CONSTRUCTORS = {"fill": "from one scalar", "zero": "with no arguments", "make": "from its parts"}
_KINDS = {"vec": "vector", "mat": "matrix", "quat": "quaternion"}
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_OP = 2  # the rank of a plain op
_BLOCKS: dict[type, str] = {If: "if", For: "for", Helper: "helper"}


def describe(program: Program, word: Wording) -> Description:
    every = list(sites(program))
    main = max(every, key=_rank)
    is_index = bool({"slot", "index"} & {*main.path})
    subject = _phrase(main, every, word) + " in an index" * is_index
    blocks = (_BLOCKS[type(node)] for node in reversed(main.around) if type(node) in _BLOCKS)
    subject += "".join(f" in {word(block)}" for block in blocks)
    has = frozenset[str]().union(*(site.features for site in every))
    has -= {*["run-time-index"] * is_index, *["part-assignment"] * main.is_written}
    if any(name.startswith(("call/", "helper/", "effect-")) for name in has & {*TELLING}):
        has -= {"helper", *["helper/generic"] * ("call/generic-keywords" in has)}
    others = [word(name) for name in TELLING if name in has]
    others += (_name(site, word) for site in every if _rank(site)[0] == _OP)
    others += (word(x) for site in every if (x := _form(site)) and x not in TELLING)
    others += (word(name) for name in ("for", "if", "helper") if name in has)
    others = [other for other in dict.fromkeys(others) if other not in subject]
    options = (*program.options, *["gradient"] * (program.gradient and not word.wrong))
    return Description(subject, tuple(map(word, options)), tuple(others))


def _rank(site: Site) -> tuple[int, int]:
    """How much a site tells of a failure. Of two ops, the outer tells more."""
    node, names = site.node, list(TELLING)
    worded = max((len(names) - names.index(name) for name in site.features & {*names}), default=0)
    is_op = isinstance(node, Call) and site.construct not in (*traits.GLUE, "zero", "each")
    is_augmented = isinstance(node, Assign) and node.op is not None
    if worded:
        return (_OP - 1 if isinstance(node, Kernel) else _OP + 1), worded
    if _form(site):  # a shrink keeps one only if the failure needs it
        return (_OP - 1 if isinstance(node, Kernel) else _OP + 1), 0
    if is_op or is_augmented or site.construct in ("break", "continue", "return", "print"):
        return _OP, -len(site.path)
    return 0, int(bool(site.features - traits.GLUE)) - 1


def _form(site: Site) -> str | None:
    return min((name for name in site.features if "/" in name), default=None)


def _name(site: Site, word: Wording) -> str:
    node = site.node
    for name in (name for name in TELLING if name in site.features):
        return word(name)
    if form := _form(site):
        return word(form)
    if isinstance(node, Assign) and node.op:
        return f"`{_SIGNS[node.op]}=`"
    if site.construct in _CONSTRUCTORS and site.type:
        return f"constructing {_typed(site.type)} {_CONSTRUCTORS[site.construct]}"
    return word(site.construct)


def _phrase(site: Site, every: list[Site], word: Wording) -> str:
    name, node = _name(site, word), site.node
    if site.construct == "const":
        parents = (s for s in every if s.node is site.around[-1] and _rank(s)[0] == _OP)
        return next((f"{_name(s, word)} of {name}" for s in parents if not s.is_statement), name)
    operands = site.operands[1:] if site.construct in ("choose", "select") else site.operands
    type_ = operands[0] if operands else site.type
    if not type_ or site.construct in (*_CONSTRUCTORS, "call") or isinstance(node, Let | Helper):
        return name
    if site.construct in ("cast", "wrap") and site.type:
        return f"{name} of {_typed(type_)} to {dtype_name(site.type.dtype)}"
    if isinstance(node, Part):
        whole = " inside another aggregate" * isinstance(node.base, Part)
        return f"{'assigning to ' * site.is_written}{name} of {_typed(type_)}{whole}"
    operand = f"{'on' if isinstance(node, Assign | Call) else 'of'} {_typed(type_)}"
    return applied(name, operand) if _form(site) else f"{name} {operand}"


def _typed(type_: Type) -> str:
    if type_.kind == "tuple" and len(type_.fields) == 1:
        return "a one-element tuple"
    if type_.kind == "tile":
        element = _typed(type_.fields[0]).partition(" ")[2].removesuffix(" scalar")
        return f"a tile of {element} elements"
    kind = _KINDS.get(type_.kind, type_.kind)
    return a(f"{dtype_name(type_.dtype)} {kind}".strip())
