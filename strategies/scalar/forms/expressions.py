"""Where the forms of constants, elements, parts and ops apply."""

from strategies.scalar.forms.rule import (
    PYTHON_DTYPES,
    Applies,
    inner,
    is_in_kernel,
    is_kind,
    is_straight,
    type_at,
)
from strategies.scalar.nodes import Apply, Call, Const, Part, Program, is_literal
from strategies.scalar.site import Site
from strategies.scalar.tree import descendants
from strategies.scalar.types import ALGEBRAIC, BOOL, I32, Type, nested, widens

# The forms of a load through a pointer that no store has.
POINTER_LOADS = ("volatile", "counted", "masked", "gathered", "addressed")


def _has_one_constant(site: Site, _: Program) -> bool:
    constants = [arg for arg in site.node.args if isinstance(arg, Const)]
    is_plain = site.operands[0].is_scalar and site.operands[0].dtype in PYTHON_DTYPES
    return is_plain and len(constants) == 1


def _has_only_constants(site: Site, _: Program) -> bool:
    is_plain = site.type in [*map(Type, PYTHON_DTYPES)]
    return is_plain and all(isinstance(arg, Const) for arg in site.node.args)


def _is_promoted(site: Site, program: Program) -> bool:
    """Whether one operand is widened within its kind, as a DSL with promotion would do itself."""
    args = site.node.args
    casts = [at for at, arg in enumerate(args) if isinstance(arg, Call) and arg.op == "cast"]
    if len(casts) != 1 or any(map(is_literal, args)):
        return False
    cast = inner(site, program, "args", casts[0])
    return widens(cast.operands[0], type_at(cast))


def _has_constant_index(*kinds: str) -> Applies:
    return lambda site, _: site.operands[0].kind in kinds and isinstance(site.node.index, Const)


def _suits_numpy(site: Site, _: Program) -> bool:
    """Whether it is an operand that a NumPy scalar holds exactly. An index must be Python's own."""
    is_held = site.node.dtype in PYTHON_DTYPES and site.node.value % 0.5 == 0
    return is_held and site.path[-1] not in ("slot", "stop")


def _is_of_a_row(site: Site, program: Program) -> bool:
    base = inner(site, program, "base")
    return isinstance(base.node, Part) and not base.node.form and base.operands[0].kind == "mat"


def _has_literals(site: Site, _: Program) -> bool:
    """Whether Python could work it out before the kernel is compiled."""
    has_tuple = any(part.kind == "tuple" for part in nested(type_at(site)))
    return all(map(is_literal, site.node.args)) and not has_tuple


def _suits_the_host(site: Site, program: Program) -> bool:
    """Outside a kernel, Warp's functions take only the types that it has a name for."""
    types = (type_at(site), *site.operands)
    is_named = all(t.is_float and len({*t.shape}) < 2 for t in types)
    return is_named and _has_literals(site, program)


def _is_beside_a_name(site: Site, _: Program) -> bool:
    kinds = [type(arg) for arg in site.node.args]
    return type_at(site).is_scalar and kinds in ([str, Const], [Const, str])


def _is_tested(site: Site, _: Program) -> bool:
    """Whether it is a number's truth, where Python would take that without a cast.

    Inside an expression, Warp takes only that of an integer.
    """
    is_first = site.path[-2:] == ("args", 0) and site.operands[0].is_integer
    is_operand = is_first and getattr(site.around[-1], "op", "") in ("not", "choose")
    return site.type == BOOL and (is_operand or site.path[-1] == "condition")


def _continues(site: Site, _: Program) -> bool:
    first = site.node.args[0]
    return isinstance(first, Call) and first.op == site.node.op and not first.form


def _has_a_factor(site: Site, _: Program) -> bool:
    factor = site.node.args[1]
    return site.type == I32 and isinstance(factor, Const) and factor.value > 0


def _has_no_calls(site: Site, _: Program) -> bool:
    """Whether its operands can be evaluated in any order."""
    return not any(isinstance(node, Apply) for node in descendants(site.node))


def _is_read_from_a_struct(site: Site, _: Program) -> bool:
    return site.operands[0].kind == "struct" and not site.is_written


def _has_dtype(*dtypes: str) -> Applies:
    return lambda site, _: site.type in [*map(Type, dtypes)]


def _is_a_list(at: int) -> Applies:
    return lambda site, _: getattr(site.node.args[at], "op", "") == "make"


def _has_names(site: Site, _: Program) -> bool:
    """Whether it is arithmetic on a name and a name or number, where no dtype can be lost."""
    others = {type(arg) for arg in site.node.args if not is_literal(arg)}
    return site.type in [*map(Type, PYTHON_DTYPES)] and others == {str}


def _has_a_literal_arm(site: Site, _: Program) -> bool:
    constants = [isinstance(arg, Const) for arg in site.node.args]
    is_plain = site.type in [*map(Type, PYTHON_DTYPES)]
    return is_plain and not constants[0] and sum(constants) == 1


def _has_signed_numbers(site: Site, _: Program) -> bool:
    return all(type_.is_scalar and type_.is_signed for type_ in (type_at(site), *site.operands))


def _is_signed_load(site: Site, _: Program) -> bool:
    return type_at(site).is_signed and not site.is_written


def _passes_a_gradient(site: Site, program: Program) -> bool:
    """Whether it loads an input with a gradient, from an array that is a kernel's own parameter.

    Warp gives a custom gradient no adjoint for any other array, as in wrong-result-d150b5a3.
    """
    is_input = not program.array(site.node.array).is_output
    is_bundled = any("bundled" in (kernel.form or "") for kernel in program.kernels)
    return program.gradient and is_input and type_at(site).is_float and not is_bundled


def _is_struct_argument(site: Site, program: Program) -> bool:
    is_struct = type_at(site).kind == "struct"
    return is_struct and is_in_kernel(site, program) and _has_literals(site, program)


RULES: dict[str, Applies] = {
    "/literal": _has_one_constant,
    "/folded": _has_only_constants,
    "/promoted": _is_promoted,
    **dict.fromkeys(("/host", "/host-keywords", "/host-function"), _suits_the_host),
    "/keywords": _has_no_calls,
    "/symbolic": _has_names,
    "/applied": is_kind("scalar"),
    "/vector": _has_signed_numbers,
    "/packed": _has_dtype(*PYTHON_DTYPES),
    "/typeof": _is_beside_a_name,
    "/flat": _continues,
    "/fast": _has_dtype("i32"),
    "/rounded": _has_dtype("f32", "f64"),
    "/math": _has_dtype("f16", "f32", "f64"),
    "/list": _is_a_list(1),
    "const/enum": lambda site, _: type_at(site).is_integer,
    "const/member": lambda site, _: type_at(site).is_integer,
    "const/numpy": _suits_numpy,
    "const/parameter": lambda site, program: (
        is_in_kernel(site, program) and site.node.dtype in (*PYTHON_DTYPES, "bool")
    ),
    "element/raw": lambda site, _: type_at(site).is_signed,
    **{f"element/{form}": _is_signed_load for form in POINTER_LOADS},
    **dict.fromkeys(("element/custom", "element/custom-row"), _passes_a_gradient),
    "element/negative": lambda site, _: isinstance(site.node.slot, Const),
    "part/attribute": lambda site, program: (
        _has_constant_index("vec", "quat")(site, program) and site.node.index.value < len("xyzw")
    ),
    "part/negative": _has_constant_index(*ALGEBRAIC, "tuple"),
    "part/pair": _is_of_a_row,
    **dict.fromkeys(("part/property", "part/method", "part/item"), _is_read_from_a_struct),
    "spatial/named": lambda site, _: type_at(site).dtype == "f32",
    "add/native": _has_dtype("f32"),
    "custom-gradient/native": _has_dtype("f32"),
    "custom-gradient/by-grad": is_kind("scalar"),
    "custom-gradient/by-parts": is_kind("vec"),
    "head/starred": is_kind("vec"),
    "select/literal": _has_a_literal_arm,
    "struct-scale/reflected": _has_no_calls,
    "scale/reflected": _has_no_calls,
    "mul/assumed": _has_a_factor,
    "make/global": lambda site, program: _has_literals(site, program) and not type_at(site).fields,
    "make/static": _has_literals,
    **dict.fromkeys(("make/read-back", "make/moved"), _is_struct_argument),
    "make/generic": is_kind("vec", "mat", "quat"),
    "make/typed": is_kind(*ALGEBRAIC),
    "make/keywords": is_kind("struct"),
    "fill/generic": is_kind(*ALGEBRAIC),
    "zero/generic": is_kind(*ALGEBRAIC),
    "convert/generic": is_kind(*ALGEBRAIC),
    "length-of/static": lambda site, _: isinstance(site.node.args[0], str),
    "cast/method": lambda site, _: site.operands[0] != BOOL,  # which may be Python's own
    "cast/python": lambda site, _: type_at(site).dtype in PYTHON_DTYPES,
    "cast/implicit": _is_tested,
    "choose/generated": lambda site, _: type_at(site).is_scalar and is_straight(site.node.args[1:]),
}
