"""Spells the reference of a repro: the NumPy program, run on numbers that record their history.

It shares no derivative with `oracles.gradients`, so the two check each other.
"""

from typing import ClassVar

from fuzzer.backends.numpy_emitter import NumPyEmitter
from fuzzer.backends.python_text import view_of_buffer
from oracles.gradients.derivatives import SMOOTH
from oracles.gradients.reference import Backward, gradient_of
from strategies.dtypes import DTYPES
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Store

_NUMBER = '''
class Number:
    """A float on the tape, with its partial derivative by each of its operands."""

    tape = []

    def __init__(self, value, *partials):
        self.value, self.partials, self.grad = float(value), partials, 0.0
        self.tape.append(self)

    def __float__(self):
        return self.value

    def __add__(a, b):
        if isinstance(b, np.ndarray):
            return b + a
        return Number(a.value + float(b), (a, 1), (b, 1))

    def __mul__(a, b):
        if isinstance(b, np.ndarray):
            return b * a
        return Number(a.value * float(b), (a, float(b)), (b, a.value))

    __radd__, __rmul__ = __add__, __mul__
    __neg__, __sub__, __rsub__ = (lambda a: a * -1), (lambda a, b: a + -b), (lambda a, b: -a + b)

numbers = np.frompyfunc(Number, 1, 1)

def values(x):
    return np.array(x, float)[()]

def backward(*seeded):
    for array, seeds in seeded:
        for number, seed in zip(array.flat, seeds.flat):
            if isinstance(number, Number):
                number.grad += seed
    while Number.tape:
        number = Number.tape.pop()
        for operand, partial in number.partials:
            if isinstance(operand, Number):
                operand.grad += partial * number.grad
'''
# By the name of the function.
_HELPERS = {
    "smooth": '''
def smooth(f, *tiles, step=2.0**-200):
    """Applies f to each element. A tiny imaginary step gives its derivatives."""

    def one(*xs):
        point = values(xs)
        slopes = (f(*(point + 1j * step * along)).imag / step for along in np.eye(len(xs)))
        return Number(f(*point), *zip(xs, slopes))

    return np.frompyfunc(one, len(tiles), 1)(*tiles)
''',
    "substitute": """
def substitute(sides, lower):
    rows = sides.copy()
    for i in range(len(rows)):
        rest = sides[i] - lower[i, :i] @ rows[:i] if i else sides[i]
        rows[i] = smooth(np.divide, rest, lower[i, i])
    return rows
""",
    "transform": """
def transform(tile, axis):
    cosines = np.fft.fft(np.eye(tile.shape[axis])).real
    return np.moveaxis(np.moveaxis(tile, axis, -1) @ cosines, -1, axis)
""",
}
# By op, a function that takes complex numbers too, where NumPy's of that name does not.
_ANALYTIC = {
    "div": "np.divide",
    "pow": "np.power",
    "rsqrt": "lambda x: 1 / np.sqrt(x)",
    "cbrt": "lambda x: x * np.cbrt(x.real) ** -2 * (x.real / x) ** (2 / 3)",
    "atan2": "lambda y, x: np.arctan(y / x)",
    **{op: f"np.arc{op[1:]}" for op in ("asin", "acos", "atan")},
}
_ON_NUMBERS = {
    "abs": "({0} * np.sign(values({0})))",
    "min": "np.where(values({0}) < values({1}), {0}, {1})[()]",
    "max": "np.where(values({0}) > values({1}), {0}, {1})[()]",
    "full": "np.full({shape}, {0}, object)",
    "iota": "numbers({0} + {1} * np.arange({length}))",
    "lower-solve": "substitute({0}, {1})",
    "dft": "transform({0}, {axis})",
}


class _TapedEmitter(NumPyEmitter):
    """Keeps each tile of floats as an array of objects, so that it can hold a `Number`."""

    helper_prefix: ClassVar = "forward_helper"

    def call(self, call: Call) -> str:
        takes, gives = (self.typing(x).element.is_float for x in (call.args[0], call))
        if (gives and call.op not in (*SMOOTH, *_ON_NUMBERS, "cast")) or not (takes or gives):
            return super().call(call)
        operands = [self.expr(arg) for arg in call.args]
        if not gives:
            return self.spell(self.spelling(call), call, [f"values({x})" for x in operands])
        if call.op == "cast":
            return f"({operands[0]} * 1)" if takes else f"numbers({operands[0]})"
        if call.op in (*SMOOTH, "lower-solve"):
            self.need(_HELPERS["smooth"])
        if call.op in SMOOTH:
            return f"smooth({_ANALYTIC.get(call.op, f'np.{call.op}')}, {', '.join(operands)})"
        spelling = _ON_NUMBERS[call.op]
        if helper := _HELPERS.get(spelling.partition("(")[0]):
            self.need(helper)
        return self.spell(spelling, call, operands)


def emit_reference(backward: Backward) -> str:
    """Defines `reference(*buffers, *scalars)`, which leaves the outputs and the gradients."""
    program = backward.program
    emitter = _TapedEmitter(program)
    for array in program.arrays:
        if array.is_view:
            emitter.line(f"{array.name} = {view_of_buffer(array)}")
    block = f"def forward({', '.join(emitter.arguments)}, bid):\n{emitter.body()}"
    taped = {a.name: f"{a.name}_taped" for a in program.arrays if DTYPES[a.dtype].is_float}
    outputs = [array for array in backward.arrays if array in program.outputs]
    stores = (s for s in walk.statements(program.body) if isinstance(s, Store))
    cleared = {store.array for store in stores if backward.clears and not store.atomic}
    lines = [f"{new} = numbers({name})" for name, new in taped.items()]
    lines += [
        "for bid in range(BLOCKS):",
        f"    forward({', '.join(taped.get(name, name) for name in emitter.arguments)}, bid)",
        f"backward({', '.join(f'({taped[a.name]}, {gradient_of(a)})' for a in outputs)})",
    ]
    for array in backward.arrays:
        name, gradient = array.name, gradient_of(array)
        if array not in outputs:
            lines.append(f"{gradient} += np.vectorize(lambda x: x.grad)({taped[name]})")
            continue
        lines.append(f"{name}[...] = values({taped[name]})")
        if name in cleared:
            lines.append(f"{gradient}[~np.isnan({name})] = 0  # a store clears the seeds it takes")
    arguments = (*(array.name for array in backward.interface.arrays), *program.params)
    reference = "\n    ".join((f"def reference({', '.join(arguments)}):", *lines))
    return emitter.module(_NUMBER.strip(), block, reference)
