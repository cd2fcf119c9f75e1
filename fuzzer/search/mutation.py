"""Small changes to a case of any family, made on its JSON and kept if the family allows them."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import msgspec

from fuzzer.backends.family import Family
from strategies.case import Case, InvalidCase

_TRIES = 40  # most changes break a type or a rule, which takes no compile to see

Place = tuple[Any, Any]  # a list and an index, or an object and a key


def mutant(family: Family[Any], case: Case, rng: random.Random) -> Case | None:
    """The case with two parts of one node swapped, or with one number changed."""
    text = msgspec.json.encode(case)
    for _ in range(_TRIES):
        document = msgspec.json.decode(text)
        # The top level holds the launch's own numbers, which a backend lists for a reason.
        places = [place for part in document.values() for place in _places(part)]
        node, key = rng.choice(places)
        if type(node[key]) is int and rng.random() < 0.5:
            node[key] = rng.choice((node[key] + 1, node[key] - 1, 2 * node[key]))
        else:
            other = rng.choice(_keys(node))
            node[key], node[other] = node[other], node[key]
        with contextlib.suppress(msgspec.ValidationError, InvalidCase):
            family.validate(candidate := msgspec.convert(document, family.case_type))
            settled: Case = family.settle(candidate)
            if family.emit(settled) != family.emit(case):
                return settled
    return None


def _keys(node: Any) -> list[Any]:
    if isinstance(node, dict):
        return list(node)
    return list(range(len(node))) if isinstance(node, list) else []


def _places(node: Any) -> Iterator[Place]:
    for key in _keys(node):
        yield node, key
        yield from _places(node[key])
