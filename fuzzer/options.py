"""Parses the values of command-line options."""

import os
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from fuzzer import plugins

MODE_NAMES = ("gpu", "retarget", "cpu", "compile")
STATUS_NAMES = ("new", "reported", "fixed", "wont-fix")
KIND_NAMES = ("wrong-result", "race", "crash", "hang", "internal-error", "rejected")
MAX_NOTE = 2000
DEFAULT_CORPUS = Path("corpus")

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


def shard(text: str) -> tuple[int, int]:
    if (match := re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)) and 0 < int(match[1]) <= int(match[2]):
        return int(match[1]), int(match[2])
    raise ArgumentTypeError(f"{text!r} is not a shard such as 1/4, counted from 1")


def backends(text: str) -> list[str]:
    names = plugins.entry_points()
    return _items(text, "|".join(map(re.escape, names)), f"one of {', '.join(names)}")


def archs(text: str) -> list[str]:
    """Architectures without their suffix: each DSL chooses between sm_100 and sm_100a itself."""
    pattern = "sm_[0-9]{2,3}a?|gfx[0-9]{2,3}[0-9a-f]"
    items = _items(text, pattern, "an architecture such as sm_90 or gfx942")
    return list(dict.fromkeys(re.sub(r"(sm_\d+)a", r"\1", item) for item in items))


def features(text: str) -> list[str]:
    return _items(text, r"\S.*", "the name of a feature")


def status(text: str) -> str:
    """Takes "won't fix" as people write it."""
    name = re.sub(r"^won.?t.?fix$", "wont-fix", text.strip().lower())
    if name not in STATUS_NAMES:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(STATUS_NAMES)}")
    return name


def kind(text: str) -> str:
    name = "-".join(text.lower().split())
    if name not in KIND_NAMES:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(KIND_NAMES)}")
    return name


def link(text: str) -> str:
    """An address. As for a release and a note, an empty value clears the field."""
    if text and not is_link(text.strip()):
        raise ArgumentTypeError(f"{text!r} is not an http or https address")
    return text.strip()


def is_link(text: str) -> bool:
    return bool(re.fullmatch(r"(?i:https?)://[\w.~:/?#@!$&*+,;=%-]{1,500}", text))


def release(text: str) -> str:
    try:
        return str(Version(text)) if text else ""
    except InvalidVersion:
        raise ArgumentTypeError(f"{text!r} is not a release such as 1.6.0") from None


def note(text: str) -> str:
    if len(text) > MAX_NOTE:
        raise ArgumentTypeError(f"a note has at most {MAX_NOTE} characters")
    return text.strip().encode(errors="replace").decode()


def _items(text: str, pattern: str, expected: str) -> list[str]:
    items = list(dict.fromkeys(item.strip().lower() for item in text.split(",")))
    for item in items:
        if not re.fullmatch(pattern, item):
            raise ArgumentTypeError(f"{item!r} is not {expected}")
    return items


def output_file(text: str) -> Path:
    """A path that can be written, checked now so that no results are lost at the end."""
    path = Path(text)
    if path.is_dir():
        raise ArgumentTypeError(f"{text!r} is a folder")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"the folder {str(path.parent)!r} does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ArgumentTypeError(f"{text!r} is not writable")
    return path
