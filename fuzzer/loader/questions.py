"""What a worker finds out from a kernel file without launching it. Answers are built-in types."""

import enum
import importlib
import inspect
import itertools
import math
import random
import sys
import types
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fuzzer.loader.data import Data, poison
from fuzzer.loader.loading import HOOKS, BadFile, Request, loaded
from fuzzer.loader.tuning import tuners, tunings

MAX_PARAMETERS, MAX_VALUES, MAX_BYTES = 32, 10_000, 256 << 20

_MALFORMED = (
    f'PARAMETERS must be a dict of at most {MAX_PARAMETERS} lists, such as {{"tm": [16, 32]}}'
)
_MAX_LISTED = 20_000  # configurations that `valid` is asked about at the start
_NUDGE = 2.0**-9  # of each input, to see how the reference answers to rounding


def describe(request: Request) -> dict[str, Any]:
    """The parameters and tunings, the valid configurations if few, and the kernels' source."""
    earlier = set(sys.modules)
    with loaded(request) as module:
        space, tuned = _space(module), tunings(tuners(module, request.dsl))
        if not (tuned or hasattr(module, "PARAMETERS")):
            raise BadFile("PARAMETERS", _MALFORMED)
        for name in ("arrays", "launch", "reference", *["valid"] * hasattr(module, "valid")):
            _function(module, name)
        valid = None
        if math.prod(map(len, space.values())) * max(1, len(tuned)) <= _MAX_LISTED:
            points = itertools.product(*(range(len(values)) for values in space.values()))
            valid = [point for point in points if _is_valid(module, parameters(module, point))]
            valid = (
                [(*point, at) for point in valid for at in range(len(tuned))] if tuned else valid
            )
        new = [sys.modules[name] for name in sorted(set(sys.modules) - earlier - {HOOKS})]
        return {
            "values": {name: list(map(_label, values)) for name, values in space.items()},
            "valid": valid,
            "imported": list(_kernel_sources(new, module, request.dsl)),
            "tunings": [
                (tuner.name, at, {str(key): _label(x) for key, x in tuner.candidates[at].items()})
                for tuner, at in tuned
            ],
        }


def _space(module: Any) -> dict[str, Sequence[Any]]:
    space = getattr(module, "PARAMETERS", {})
    if not isinstance(space, dict) or len(space) > MAX_PARAMETERS:
        raise BadFile("PARAMETERS", _MALFORMED)
    for name, values in space.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise BadFile("PARAMETERS", f"{name!r} in PARAMETERS is not a name")
        if not isinstance(values, list | tuple | range) or not values or values[MAX_VALUES:]:
            form = f"a list of 1 to {MAX_VALUES:,} values"
            raise BadFile("PARAMETERS", f"PARAMETERS[{name!r}] must be {form}")
    return space


def _function(module: Any, name: str) -> Any:
    if not callable(function := getattr(module, name, None)):
        raise BadFile(name, f"a kernel file needs a function `{name}`")
    return function


def call(module: Any, name: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    function = _function(module, name)
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        given = {"arrays": "`data` and ", "valid": ""}.get(name, f"{len(arguments)} arrays and ")
        hint = f"is given {given}every parameter by name (`**_` takes those that it has no use for)"
        raise BadFile(name, f"`{name}` {hint}: {error}") from None
    return function(*arguments, **keywords)


def parameters(module: Any, point: Sequence[int] | None) -> dict[str, Any]:
    """The values at a point, or for None the first ones."""
    space = _space(module)
    places = [0] * len(space) if point is None else point[: len(space)]  # a tuning may follow
    return {name: values[at] for (name, values), at in zip(space.items(), places, strict=True)}


def _is_valid(module: Any, keywords: dict[str, Any]) -> bool:
    return not hasattr(module, "valid") or bool(call(module, "valid", (), keywords))


def _label(value: Any) -> Any:
    """The value if JSON has its like, and otherwise its name."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return list(map(_label, value))
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    return value.name if isinstance(value, enum.Enum) else getattr(value, "__name__", str(value))


def _kernel_sources(modules: list[Any], own: Any, dsl: str) -> Iterator[str]:
    """The text of each module that uses the DSL, since a kernel may lie in any of them."""

    def is_dsl(value: Any) -> bool:
        is_module = isinstance(value, types.ModuleType)
        name = value.__name__ if is_module else getattr(value, "__module__", "")
        return f"{name}.".startswith(f"{dsl}.")

    plain = (types.ModuleType, types.FunctionType, type)
    for module in modules:
        if module is own or type(module) is not types.ModuleType or is_dsl(module):
            continue
        if not str(vars(module).get("__file__")).endswith(".py"):
            continue
        members = (value for value in list(vars(module).values()) if issubclass(type(value), plain))
        if any(map(is_dsl, members)):
            yield inspect.getsource(module)


def is_in_dsl(request: Request, name: str) -> bool:
    """Whether the DSL has a file of this name. A log has no folders."""
    folders = importlib.import_module(request.dsl).__path__
    return any(path.name == name for folder in folders for path in Path(folder).rglob("*.py"))


def prepare(request: Request, point: Sequence[int] | None, purpose: str) -> dict[str, Any] | None:
    """A configuration's arrays, or None if it is not valid.

    For the purpose "check" they come with the reference's results, and for "blame" also with how
    far those move when the inputs are nudged.
    """
    with loaded(request) as module:
        keywords = parameters(module, point)
        if not _is_valid(module, keywords):
            return None
        arrays, outputs = _arrays(module, keywords)
        names = [*inspect.signature(module.launch).parameters][: len(arrays)]
        if len(names) < len(arrays) or set(names) & set(keywords):
            names = [f"array {at}" for at in range(len(arrays))]
        described = [_described(*each) for each in zip(names, arrays, outputs, strict=True)]
        answer: dict[str, Any] = {"arrays": described}
        if purpose != "reduce":
            answer |= {
                name.lower(): _tolerance(module, name, keywords) for name in ("RTOL", "ATOL")
            }
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", RuntimeWarning)
                _expect(module, keywords, arrays, described, purpose == "blame")
            answer["warnings"] = [str(w.message) for w in caught if w.category is RuntimeWarning]
        return answer


def _arrays(module: Any, keywords: dict[str, Any]) -> tuple[list[Any], list[bool]]:
    """The arrays, and which of them are outputs."""
    random.seed(0)
    np.random.seed(0)
    data = Data()
    made = call(module, "arrays", [data], keywords)
    arrays = list(made) if isinstance(made, list | tuple) else [made]
    if not arrays or not all(isinstance(x, np.ndarray) and x.size and x.ndim for x in arrays):
        raise BadFile("arrays", "`arrays` must return NumPy arrays with elements, and nothing else")
    if sum(array.nbytes for array in arrays) > MAX_BYTES:
        raise BadFile("arrays", f"the arrays may have {MAX_BYTES >> 20} MB in all")
    return arrays, [any(np.may_share_memory(x, out) for out in data.outputs) for x in arrays]


def _described(name: str, array: Any, is_output: bool) -> dict[str, Any]:
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return {
        "name": name,
        "dtype": array.dtype.name,
        "shape": array.shape,
        "order": tuple(range(array.ndim) if array.flags.c_contiguous else order),
        "values": None if is_output else array.tobytes(),
    }


def _tolerance(module: Any, name: str, keywords: dict[str, Any]) -> float:
    value = getattr(module, name, 0)
    value = call(module, name, (), keywords) if callable(value) else value
    if not isinstance(value, int | float | np.floating) or not 0 <= value < math.inf:
        raise BadFile(name, f"{name} must be a number from 0 up, or a function that gives one")
    return float(value)


def _expect(
    module: Any, keywords: dict[str, Any], arrays: list[Any], described: list[Any], nudge: bool
) -> None:
    """Adds the reference's result under each poison, for every array that it writes."""

    def start(turn: int) -> list[Any]:
        wide = [x.astype(np.int64 if x.dtype.kind in "biu" else np.float64) for x in arrays]
        for values, array, each in zip(wide, arrays, described, strict=True):
            if each["values"] is None:
                values[...] = poison(array.dtype, turn)
        return wide

    def after(wide: list[Any]) -> list[Any]:
        call(module, "reference", wide, keywords)
        return wide

    before, results = [start(0), start(1)], [after(start(0)), after(start(1))]
    hint = "it must assign to its elements, as in `out[...] = a @ b`"
    for at, each in enumerate(described):
        pairs = zip(before, results, strict=True)
        if not all(np.array_equal(old[at], new[at], equal_nan=True) for old, new in pairs):
            each["expected"] = [result[at].tobytes() for result in results]
        elif each["values"] is None:
            raise BadFile("reference", f"`reference` does not write {each['name']}: {hint}")
    if not any("expected" in each for each in described):
        raise BadFile("reference", f"`reference` changes no array: {hint}")
    if nudge:
        noise, nudged = np.random.RandomState(0), start(0)
        for values in (x for x in nudged if x.dtype.kind == "f"):
            values *= 1 + noise.uniform(-_NUDGE, _NUDGE, values.shape)
        for each, old, new in zip(described, results[0], after(nudged), strict=True):
            with np.errstate(invalid="ignore"):
                each["sensitivity"] = float(np.nan_to_num(abs(new - old), posinf=0).max())
