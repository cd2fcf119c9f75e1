"""Parses the values of command-line options."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

BACKEND_NAMES = ("cutile", "warp", "cute")
MODE_NAMES = ("gpu", "retarget", "cpu", "compile")

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"(\d{1,9}(?:\.\d+)?) ?([dhms]|$) ?"


def duration(text: str) -> float:
    cleaned = text.strip().lower()
    if re.fullmatch(f"(?:{_PART})+", cleaned):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, cleaned))
        if 0 < seconds < 365 * 86400:
            return seconds
    raise ArgumentTypeError(f"{text!r} is not a duration such as 90s, 10m, 2h or 1h30m")


def count(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
        return int(text)

    return parse


def backends(text: str) -> list[str]:
    return _items(text, "|".join(BACKEND_NAMES), f"one of {', '.join(BACKEND_NAMES)}")


def archs(text: str) -> list[str]:
    """Each DSL chooses for itself between sm_100 and sm_100a."""
    items = _items(text, "sm_[0-9]{2,3}a?", "an architecture such as sm_90")
    return list(dict.fromkeys(item.removesuffix("a") for item in items))


def features(text: str) -> list[str]:
    return _items(text, r"\S+", "the name of a feature")


def _items(text: str, pattern: str, expected: str) -> list[str]:
    items = list(dict.fromkeys(item.strip().lower() for item in text.split(",")))
    for item in items:
        if not re.fullmatch(pattern, item):
            raise ArgumentTypeError(f"{item!r} is not {expected}")
    return items


def output_file(text: str) -> Path:
    """Refuses now what would otherwise lose the results at the end."""
    path = Path(text)
    if path.is_dir():
        raise ArgumentTypeError(f"{text!r} is a folder")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"the folder {str(path.parent)!r} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ArgumentTypeError(f"{text!r} is not writable")
    return path
