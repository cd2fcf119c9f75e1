"""Ops that make aggregates, and the algebra of vectors, matrices, quaternions and transforms."""

import itertools
import operator
from collections.abc import Callable, Iterable

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, constant, total, truth
from strategies.scalar.ops.op import Op, Signature, Signatures, Value, alike, elementwise, filled
from strategies.scalar.ops.scalars import is_precise, maximum, sqrt
from strategies.scalar.types import BOOL, EXTENTS, NUMERIC, Type, nested, parts

Vector = tuple[Number, ...]
Matrix = tuple[Vector, ...]
Operands = Callable[[Type], Iterable[Signature]]

ROTATIONS = ("rotate", "transform-point", "transform-mul", "transform-inverse")
CUSTOM_SLOPE = 3  # what `custom-gradient`, an identity, multiplies its gradient by


def giving(kinds: str, operands: Operands, accepts: Callable[[Type], object] = bool) -> Signatures:
    """The signatures for a numeric result of one of these kinds."""
    return lambda t: operands(t) if t.kind in kinds.split() and t != BOOL and accepts(t) else []


def _quat(type_: Type) -> Type:
    return Type(type_.dtype, "quat")


def _transform(type_: Type) -> Type:
    return Type(type_.dtype, "transform")


def _is_vec3(type_: Type) -> bool:
    return type_.shape == (3,)


def is_point(type_: Type) -> bool:
    return _is_vec3(type_) and is_precise(type_)


def _is_square(type_: Type) -> bool:
    return type_.shape[0] == type_.shape[1]


def _is_short(type_: Type) -> bool:
    return type_.shape[0] in EXTENTS


def _vectors(count: int) -> Operands:
    return lambda t: [(t.vec(n),) * count for n in EXTENTS]


def _other_dtypes(type_: Type) -> list[Signature]:
    others = (Type(dtype, type_.kind, type_.shape) for dtype in NUMERIC)
    needs_floats = type_.kind == "quat" or not _is_short(type_)
    return [(other,) for other in others if other.is_float or not needs_floats]


def _zero(type_: Type) -> Value:
    return filled(type_, lambda dtype: constant(0, DTYPES[dtype]))


def _has_zero(type_: Type) -> bool:
    return not type_.is_scalar and all(inner.kind != "tuple" for inner in nested(type_))


def dot(a: Vector, b: Vector) -> Number:
    return total([x * y for x, y in zip(a, b, strict=True)])


def cross(a: Vector, b: Vector) -> Vector:
    return tuple(a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1)))


def _scale(value: Value, factor: Number) -> Value:
    return elementwise(lambda x: x * factor)(value)


def _divide(value: Value, divisor: Number) -> Value:
    return elementwise(lambda x: x / divisor)(value)


def transpose(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def matvec(matrix: Matrix, vector: Vector) -> Vector:
    return tuple(dot(row, vector) for row in matrix)


def diag(v: Vector) -> Matrix:
    return tuple(tuple(x if i == j else x.like(0) for j in range(len(v))) for i, x in enumerate(v))


def _diagonal(matrix: Matrix) -> Vector:
    return tuple(row[i] for i, row in enumerate(matrix))


def _skew(v: Vector) -> Matrix:
    zero = v[0].like(0)
    return (zero, -v[2], v[1]), (v[2], zero, -v[0]), (-v[1], v[0], zero)


def determinant(matrix: Matrix) -> Number:
    """By the sum over permutations, whose bound holds for any expansion by cofactors."""
    terms = []
    for order in itertools.permutations(range(len(matrix))):
        swaps = sum(a > b for a, b in itertools.combinations(order, 2))
        term = matrix[0][0].like((-1) ** swaps)
        for row, column in zip(matrix, order, strict=True):
            term *= row[column]
        terms.append(term)
    return total(terms)


def _largest(vector: Vector) -> Number:
    return vector[0] if len(vector) == 1 else maximum(vector[0], _largest(vector[1:]))


def conjugate(q: Vector) -> Vector:
    return -q[0], -q[1], -q[2], q[3]


def _quat_mul(a: Vector, b: Vector) -> Vector:
    x, y, z, w = a
    return matvec(((w, -z, y, x), (z, w, -x, y), (-y, x, w, z), (-x, -y, -z, w)), b)


def rotate(q: Vector, v: Vector) -> Vector:
    """The formulas for a rotation agree only for a unit quaternion, and round differently.

    So the point must be exact, with room for terms eight times as large as all of it.
    """
    require(sum(x.exactly**2 for x in q) == 1, "only a unit quaternion is a rotation")
    require(not any(x.error for x in (*q, total(_scale(v, v[0].like(8))))), "a rotation rounds")
    rotated = _quat_mul(_quat_mul(q, (*v, v[0].like(0))), conjugate(q))[:3]
    require(not any(x.error for x in rotated), "a rotation rounds")
    return rotated


def _transform_point(t: Vector, point: Vector) -> Vector:
    return tuple(map(operator.add, t[:3], rotate(t[3:], point)))


def _transform_inverse(t: Vector) -> Vector:
    return *(-x for x in rotate(conjugate(t[3:]), t[:3])), *conjugate(t[3:])


def _custom_gradient(x: Number) -> Number:
    slopes = None if x.slopes is None else ((x, x.like(CUSTOM_SLOPE)),)
    return Number(x.value, x.dtype, x.error, slopes)


def _rotation(signatures: Signatures, meaning: Callable[..., Value]) -> Op:
    """An op that needs a unit quaternion. Its gradient leaves those, and depends on the formula."""
    return Op(signatures, meaning, is_differentiable=False)


OPS = {
    "make": Op(lambda t: [parts(t)] if parts(t) else [], lambda *values: values),
    "zero": Op(alike(0, _has_zero), _zero, takes_type=True),
    "fill": Op(
        giving("vec mat transform", lambda t: [(t.scalar,)]),
        lambda type_, x: filled(type_, lambda _: x),
        takes_type=True,
    ),
    "convert": Op(
        giving("vec mat quat", _other_dtypes),
        lambda type_, value: elementwise(lambda x: x.cast(DTYPES[type_.dtype]))(value),
        takes_type=True,
    ),
    "head": Op(
        giving("vec mat", lambda t: [(Type(t.dtype, t.kind, (4, *t.shape[1:])),)], _is_short),
        lambda type_, value: value[: type_.shape[0]],
        takes_type=True,
    ),
    # These two assign to a slice, and so overwrite components.
    "with-head": Op(
        giving("vec mat", lambda t: [(t, Type(t.dtype, t.kind, (2, *t.shape[1:])))]),
        lambda value, head: head + value[2:],
        is_differentiable=False,
    ),
    "with-column": Op(
        giving("mat", lambda t: [(t, t.vec(t.shape[0]))]),
        lambda matrix, new: tuple(
            (row[0], x, *row[2:]) for row, x in zip(matrix, new, strict=True)
        ),
        is_differentiable=False,
    ),
    "reverse": Op(alike(1, lambda t: t.kind in ("vec", "mat")), lambda value: value[::-1]),
    "column": Op(
        giving("vec", lambda t: [(t.mat(t.shape[0], n),) for n in EXTENTS]),
        lambda matrix: transpose(matrix)[1],
    ),
    "equal": Op(
        lambda t: [(Type(d).vec(n),) * 2 for d in NUMERIC for n in EXTENTS if t == BOOL],
        lambda a, b: truth(not any(map(Number.compared, a, b))),
    ),
    "scale": Op(giving("vec mat quat transform", lambda t: [(t, t.scalar)]), _scale),
    "scale-down": Op(
        giving("vec mat quat", lambda t: [(t, t.scalar)], lambda t: t.is_float), _divide
    ),
    "hadamard": Op(giving("vec mat", lambda t: [(t, t)]), elementwise(operator.mul)),
    "dot": Op(giving("scalar", _vectors(2)), dot),
    "largest": Op(giving("scalar", _vectors(1)), _largest),
    "length": Op(giving("scalar", _vectors(1), is_precise), lambda v: sqrt(dot(v, v))),
    "normalize": Op(
        giving("vec quat", lambda t: [(t,)], is_precise), lambda v: _divide(v, sqrt(dot(v, v)))
    ),
    "cross": Op(giving("vec", lambda t: [(t, t)], lambda t: _is_vec3(t) and t.is_signed), cross),
    "skew": Op(
        giving("mat", lambda t: [(t.vec(3),)], lambda t: t.shape == (3, 3) and t.is_signed), _skew
    ),
    "outer": Op(
        giving("mat", lambda t: [tuple(map(t.vec, t.shape))]),
        lambda a, b: tuple(_scale(b, x) for x in a),
    ),
    "matvec": Op(
        giving("vec", lambda t: [(t.mat(t.shape[0], n), t.vec(n)) for n in EXTENTS]), matvec
    ),
    "vecmat": Op(
        giving("vec", lambda t: [(t.vec(n), t.mat(n, t.shape[0])) for n in EXTENTS]),
        lambda vector, matrix: matvec(transpose(matrix), vector),
    ),
    "matmul": Op(
        giving("mat", lambda t: [(t.mat(t.shape[0], n), t.mat(n, t.shape[1])) for n in EXTENTS]),
        lambda a, b: tuple(matvec(transpose(b), row) for row in a),
    ),
    "transpose": Op(giving("mat", lambda t: [(t.mat(*t.shape[::-1]),)]), transpose),
    "diag": Op(giving("mat", lambda t: [(t.vec(t.shape[0]),)], _is_square), diag),
    "diagonal": Op(giving("vec", lambda t: [(t.mat(*t.shape * 2),)]), _diagonal),
    "trace": Op(
        giving("scalar", lambda t: [(t.mat(n, n),) for n in EXTENTS]),
        lambda matrix: total(_diagonal(matrix)),
    ),
    "determinant": Op(
        giving("scalar", lambda t: [(t.mat(n, n),) for n in (2, 3)], is_precise), determinant
    ),
    "quat-mul": Op(giving("quat", lambda t: [(t, t)]), _quat_mul),
    "conjugate": Op(giving("quat", lambda t: [(t,)]), conjugate),
    "pose": Op(giving("transform", lambda t: [(t.vec(3), _quat(t))]), operator.add),
    "translation": Op(
        giving("vec", lambda t: [(_transform(t),)], lambda t: _is_vec3(t) and t.is_float),
        lambda t: t[:3],
    ),
    "rotation": Op(giving("quat", lambda t: [(_transform(t),)]), lambda t: t[3:]),
    "rotate": _rotation(giving("vec", lambda t: [(_quat(t), t)], is_point), rotate),
    "transform-point": _rotation(
        giving("vec", lambda t: [(_transform(t), t)], is_point), _transform_point
    ),
    "transform-mul": _rotation(
        giving("transform", lambda t: [(t, t)], is_precise),
        lambda a, b: _transform_point(a, b[:3]) + _quat_mul(a[3:], b[3:]),
    ),
    "transform-inverse": _rotation(
        giving("transform", lambda t: [(t,)], is_precise), _transform_inverse
    ),
    "custom-gradient": Op(
        alike(1, lambda t: t.is_float and t.kind != "transform"), elementwise(_custom_gradient)
    ),
}
