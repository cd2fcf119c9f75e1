"""Further algebra of vectors and matrices, and that of rigid bodies.

A spatial vector has six numbers: an angular part, and then a linear one.
"""

import operator
from collections.abc import Callable

from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.scalar.numbers import Number, constant, total
from strategies.scalar.ops.aggregates import (
    Matrix,
    Vector,
    conjugate,
    cross,
    determinant,
    diag,
    dot,
    giving,
    is_point,
    matvec,
    rotate,
    transpose,
)
from strategies.scalar.ops.op import Op, Signature, Value, alike, elementwise
from strategies.scalar.ops.scalars import is_precise, minimum
from strategies.scalar.types import ALGEBRAIC, EXTENTS, I32, NUMERIC, SPATIAL, Type, parts

ROTATIONS = ("unrotate", "transform-vector", "rotation-matrix")


def _identity(type_: Type) -> Value:
    one, size = constant(1, DTYPES[type_.dtype]), len(parts(type_))
    return diag((one,) * size) if type_.kind == "mat" else (*[one.like(0)] * (size - 1), one)


def _minor(matrix: Matrix, row: int, column: int) -> Matrix:
    return tuple((*r[:column], *r[column + 1 :]) for at, r in enumerate(matrix) if at != row)


def _inverse(matrix: Matrix) -> Matrix:
    whole, indices = determinant(matrix), range(len(matrix))
    return tuple(
        tuple(
            determinant(_minor(matrix, j, i)) * whole.like((-1) ** (i + j)) / whole for j in indices
        )
        for i in indices
    )


def _extreme(sign: int) -> Callable[[Vector], Number]:
    def index(vector: Vector) -> Number:
        best = min(range(len(vector)), key=lambda at: sign * vector[at].value)
        others = (x for at, x in enumerate(vector) if at != best)
        require(all(vector[best].compared(x) for x in others), "a tie has two indices")
        return constant(best, DTYPES["u32"])

    return index


def _smallest(vector: Vector) -> Number:
    return vector[0] if len(vector) == 1 else minimum(vector[0], _smallest(vector[1:]))


def _mix(a: Value, b: Value, t: Number) -> Value:
    return elementwise(lambda x, y: x * (t.like(1) - t) + y * t)(a, b)


def _rotation_matrix(q: Vector) -> Matrix:
    return transpose(tuple(rotate(q, axis) for axis in diag((q[0].like(1),) * 3)))


def _affine(matrix: Matrix, point: Vector) -> Vector:
    return matvec(matrix[:3], (*point, point[0].like(1)))


def _spatial_cross(a: Vector, b: Vector) -> Vector:
    return cross(a[:3], b[:3]) + _sum_of_crosses(a[3:], b[:3], a[:3], b[3:])


def _spatial_cross_dual(a: Vector, b: Vector) -> Vector:
    return _sum_of_crosses(a[:3], b[:3], a[3:], b[3:]) + cross(a[:3], b[3:])


def _sum_of_crosses(a: Vector, b: Vector, c: Vector, d: Vector) -> Vector:
    return tuple(map(operator.add, cross(a, b), cross(c, d)))


def _indexed(result: Type) -> list[Signature]:
    return [(Type(d).vec(n),) for d in NUMERIC for n in EXTENTS if result == Type("u32")]


def _counted(result: Type) -> list[Signature]:
    scalars = [Type(dtype) for dtype in NUMERIC if result == I32]
    wholes = [t.vec(n) for t in scalars for n in EXTENTS]
    wholes += (t.mat(n, m) for t in scalars for n in EXTENTS for m in EXTENTS)
    wholes += (Type(t.dtype, kind) for t in scalars for kind in ALGEBRAIC[2:] if t.is_float)
    return [(whole,) for whole in wholes]


def _quat(type_: Type) -> Type:
    return Type(type_.dtype, "quat")


def _is_float(type_: Type) -> bool:
    return type_.is_float


def _is_spatial(type_: Type) -> bool:
    return type_.shape == (SPATIAL,)


def _has_identity(type_: Type) -> bool:
    return type_.kind in ALGEBRAIC[1:] and len(set(type_.shape)) < 2


def _is_invertible(type_: Type) -> bool:
    return is_precise(type_) and type_.shape in ((2, 2), (3, 3))


def _with_quat(type_: Type) -> list[Signature]:
    return [(_quat(type_), type_)]


_HALVES = giving("vec", lambda t: [(t.vec(SPATIAL),)], is_point)

OPS = {
    "identity": Op(alike(0, _has_identity), _identity, takes_type=True),
    "matrix-inverse": Op(alike(1, _is_invertible), _inverse, is_differentiable=False),
    "from-columns": Op(
        giving("mat", lambda t: [(t.vec(t.shape[0]),) * t.shape[1]]),
        lambda *columns: transpose(columns),
    ),
    "extend": Op(
        giving(
            "vec", lambda t: [(t.vec(t.shape[0] - 1), t.scalar)], lambda t: t.shape[0] in (3, 4)
        ),
        lambda vector, last: (*vector, last),
    ),
    "quat-of": Op(giving("quat", lambda t: [(t.vec(3), t.scalar)]), lambda v, w: (*v, w)),
    "length-of": Op(_counted, lambda whole: constant(len(whole), DTYPES["i32"])),
    "quotients": Op(
        giving("vec mat", lambda t: [(t, t)], _is_float), elementwise(operator.truediv)
    ),
    "ddot": Op(
        giving("scalar", lambda t: [(t.mat(n, m),) * 2 for n in EXTENTS for m in EXTENTS]),
        lambda a, b: total(
            [x * y for r, s in zip(a, b, strict=True) for x, y in zip(r, s, strict=True)]
        ),
    ),
    "length-squared": Op(
        giving("scalar", lambda t: [(t.vec(n),) for n in EXTENTS] + [(_quat(t),)] * t.is_float),
        lambda vector: dot(vector, vector),
    ),
    "quat-dot": Op(giving("scalar", lambda t: [(_quat(t),) * 2], _is_float), dot),
    "smallest": Op(giving("scalar", lambda t: [(t.vec(n),) for n in EXTENTS]), _smallest),
    "argmin": Op(_indexed, _extreme(1)),
    "argmax": Op(_indexed, _extreme(-1)),
    "mix": Op(giving(" ".join(ALGEBRAIC), lambda t: [(t, t, t.scalar)], _is_float), _mix),
    "affine": Op(giving("vec", lambda t: [(t.mat(4, 4), t)], is_point), _affine),
    # These two assign to a member, and so overwrite components.
    "with-translation": Op(
        giving("transform", lambda t: [(t, t.vec(3))]),
        lambda t, p: p + t[3:],
        is_differentiable=False,
    ),
    "with-rotation": Op(
        giving("transform", lambda t: [(t, _quat(t))]),
        lambda t, q: t[:3] + q,
        is_differentiable=False,
    ),
    "unrotate": Op(
        giving("vec", _with_quat, is_point),
        lambda q, v: rotate(conjugate(q), v),
        is_differentiable=False,
    ),
    "transform-vector": Op(
        giving("vec", lambda t: [(Type(t.dtype, "transform"), t)], is_point),
        lambda t, v: rotate(t[3:], v),
        is_differentiable=False,
    ),
    "rotation-matrix": Op(
        giving("mat", lambda t: [(_quat(t),)], lambda t: is_precise(t) and t.shape == (3, 3)),
        _rotation_matrix,
        is_differentiable=False,
    ),
    "spatial": Op(giving("vec", lambda t: [(t.vec(3),) * 2], _is_spatial), operator.add),
    "spatial-top": Op(_HALVES, lambda v: v[:3]),
    "spatial-bottom": Op(_HALVES, lambda v: v[3:]),
    "spatial-dot": Op(giving("scalar", lambda t: [(t.vec(SPATIAL),) * 2], _is_float), dot),
    "spatial-cross": Op(alike(2, _is_spatial), _spatial_cross),
    "spatial-cross-dual": Op(alike(2, _is_spatial), _spatial_cross_dual),
}
