"""Output for every command: lines on the terminal, and JSON."""

import json
import re
import sys
from pathlib import Path
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text without control characters, which a case file or a compiler may hold."""
    return _CONTROL.sub("?", text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def complain(text: str) -> None:
    print(printable(f"error: {text}"), file=sys.stderr, flush=True)


def write_json(path: Path | None, document: dict[str, Any]) -> None:
    if path:
        path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
