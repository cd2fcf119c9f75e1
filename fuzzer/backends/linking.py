"""Joins the modules of several kernels into one, which defines once what they have in common."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from fuzzer.backends.platform import Mode
from fuzzer.backends.source import Source, parsed, statements
from strategies.dtypes import DTYPES
from strategies.tile.ir.kernels import Kernels
from strategies.tile.ir.nodes import Program

_OWN = ("kernel", "host", "build", "launch", "COMPILED")  # each kernel's are numbered


def link(program: Program, kernels: Kernels, sources: Sequence[Source], mode: Mode) -> Source:
    imports = frozenset[str]().union(*(source.imports for source in sources))
    names: dict[str, str] = {}  # of the definitions so far, by their text without the name
    parts: list[str] = []
    for number, source in enumerate(sources):
        renamed: dict[str, str] = {}
        for name, original in _definitions(source.body):
            text = _substituted(original, renamed)
            if name is None:
                parts += [text] * (text not in parts)
                continue
            key = f"{name}{number}" if name in _OWN else _anonymous(text, name)
            if key not in names:
                is_taken = name in names.values()
                names[key] = key if name in _OWN else f"{name}_{number}" if is_taken else name
                parts.append(_substituted(original, renamed | {name: names[key]}))
            renamed[name] = names[key]
    if mode is Mode.COMPILE:
        lines = ["def build():", *(f"build{number}()" for number in range(len(sources)))]
    else:
        library, passed = "cp" if mode.on_gpu else "np", kernels.passed.interface.outputs
        imports |= {"import cupy as cp" if mode.on_gpu else "import numpy as np" for _ in passed}
        lines = [f"def launch({_arguments(program)}):"]
        lines += (
            f'{array.name} = {library}.zeros({array.shape}, "{DTYPES[array.dtype].carrier}")'
            for array in passed
        )
        lines += (f"launch{at}({_arguments(kernel)})" for at, kernel in enumerate(kernels.programs))
    return Source(imports, "\n\n".join([*parts, "\n    ".join(lines)]) + "\n")


def _arguments(program: Program) -> str:
    return ", ".join([*(array.name for array in program.arrays), *program.params])


def _definitions(code: str) -> Iterator[tuple[str | None, str]]:
    """Each top-level statement, with the one name that it defines."""
    for text, node in zip(statements(code), parsed(code).body, strict=True):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for name, value in zip(map(ast.unparse, targets), values, strict=True):
                    yield name, f"{name} = {ast.unparse(value)}"
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                yield name, text
            case _:
                yield None, text


def _substituted(text: str, names: Mapping[str, str]) -> str:
    return re.sub(r'(?<![\w."])\w+', lambda word: names.get(word[0], word[0]), text)


def _anonymous(text: str, name: str) -> str:
    """The text without the numbers that an emitter counts out to helpers and their temporaries."""
    signature = re.search(r"def .*", text)
    temporaries = dict.fromkeys(re.findall(r"\btmp\d+\b", text))
    local = (x for x in temporaries if not (signature and re.search(rf"\b{x}\b", signature[0])))
    neutral = {x: f"local{at}" for at, x in enumerate(local)}
    return _substituted(text, neutral | {name: name.rstrip("0123456789") if signature else name})
