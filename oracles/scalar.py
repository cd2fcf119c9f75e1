"""The arrays of a scalar program, and what each launch must leave in them."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracles.checks import Expectation
from oracles.data import GUARD, guarded, initial_memory, poison, wide
from strategies.case import require
from strategies.dtypes import DTYPES
from strategies.interface import ArraySpec, Data, Interface, Launch
from strategies.scalar.interpreter import Contents, Rows, run
from strategies.scalar.nodes import RUN_TIME, Array, Program
from strategies.scalar.numbers import ADJOINT_ROUNDINGS, Number, gradients
from strategies.scalar.ops.op import Value, filled
from strategies.scalar.tidy import names_in
from strategies.scalar.types import leaves

_SEED_PEAK = 3


def has_gradient(program: Program, array: Array) -> bool:
    """Whether the launch is also given `grad_NAME`: an output's seed, or room for an input's."""
    return program.gradient and DTYPES[leaves(array.element)[0]].is_float


def _spec(array: Array, threads: int) -> ArraySpec:
    dtypes = leaves(array.element)
    shape = (threads, array.width, *[len(dtypes)] * (not array.element.is_scalar))
    data = Data(array.peak, DTYPES[dtypes[0]].is_float, array.pattern)
    require(array.peak <= DTYPES[dtypes[0]].highest, f"{array.name} cannot hold its data")
    require(not data.fraction or array.peak < 2**10, f"{array.name} cannot hold its data")
    return ArraySpec(array.name, dtypes[0], shape, data)


def interface(program: Program) -> Interface:
    inputs, outputs = list[ArraySpec](), list[ArraySpec]()
    for array in program.arrays:
        spec = _spec(array, program.threads)
        (outputs if array.is_output else inputs).append(spec)
        if has_gradient(program, array):
            seeds = Data(_SEED_PEAK, pattern=array.pattern ^ 0xFFFF) if array.is_output else None
            gradient = ArraySpec(f"grad_{array.name}", spec.dtype, spec.shape, seeds)
            (inputs if array.is_output else outputs).append(gradient)
    if RUN_TIME not in names_in(program.kernels):
        return Interface(tuple(inputs), tuple(outputs))
    launches = tuple(Launch(0, (value,)) for value in program.launches)
    return Interface(tuple(inputs), tuple(outputs), (RUN_TIME,), launches)


def contents(threads: int, gradient: bool = False) -> Contents:
    """What arrays start with. Every launch has the same data, and the threads vary it."""

    @functools.cache
    def rows(array: Array) -> Rows:
        spec, dtype = _spec(array, threads), DTYPES[leaves(array.element)[0]]
        memory = initial_memory(Interface((spec,), ()), Launch(0, ()))[array.name][GUARD:-GUARD]
        slopes = () if gradient and dtype.is_float and not array.is_output else None
        numbers = (Number(value, dtype, 0.0, slopes) for value in memory.ravel().tolist())
        return [
            [filled(array.element, lambda _: next(numbers)) for _ in range(array.width)]
            for _ in memory
        ]

    return rows


def _flat(value: Value) -> Iterator[Number]:
    if isinstance(value, Number):
        yield value
    else:
        for part in value:
            yield from _flat(part)


@functools.lru_cache(maxsize=2)  # a case is validated by this, and then made a trial
def expect(program: Program) -> list[Expectation]:
    arguments, start = interface(program), contents(program.threads, program.gradient)
    before = initial_memory(arguments, arguments.launches[0])
    expectations = []
    for launch in arguments.launches:
        threads = run(program, start, launch.scalars[0] if launch.scalars else 0)
        results = {
            array.name: [
                number
                for thread in threads
                for slot in range(array.width)
                for number in _flat(thread.element(array.name, slot))
            ]
            for array in program.arrays
            if array.is_output
        }
        if program.gradient:
            results |= _gradients(program, start, before, results)
        after, bounds = dict(before), {}
        for spec in arguments.outputs:
            values, errors = zip(*((x.value, x.error) for x in results[spec.name]), strict=True)
            numbers: NDArray[Any] = np.array(values, wide(spec.dtype)).reshape(spec.shape)
            after[spec.name] = guarded(numbers, poison(spec.dtype))
            slack = ADJOINT_ROUNDINGS if spec.name.startswith("grad_") else 1
            bounds[spec.name] = guarded(slack * np.array(errors).reshape(spec.shape), 0)
        expectations.append(Expectation(before, after, bounds))
    return expectations


def _gradients(
    program: Program,
    start: Contents,
    memory: dict[str, NDArray[Any]],
    results: dict[str, list[Number]],
) -> dict[str, list[Number]]:
    """By reverse accumulation, from the outputs' seeds."""
    arrays = [array for array in program.arrays if has_gradient(program, array)]
    adjoints = gradients(
        (number, number.like(seed))
        for array in arrays
        if array.is_output
        for number, seed in zip(
            results[array.name], memory[f"grad_{array.name}"][GUARD:-GUARD].flat, strict=True
        )
    )
    return {
        f"grad_{array.name}": [adjoints.get(x) or x.like(0) for x in _flat(start(array))]
        for array in arrays
        if not array.is_output
    }
