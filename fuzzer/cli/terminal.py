"""Output for every command: lines on the terminal, and JSON."""

import io
import json
import sys
from pathlib import Path
from typing import Any

from fuzzer.files import write_text
from fuzzer.reports.text import printable as printable


class Stream(io.FileIO):
    """A standard stream that drops what it cannot write, so that a command still saves its work."""

    fault: OSError | None = None  # a reader that has left is none

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            pass
        except OSError as error:
            self.fault = error
        return len(data)


def guard(name: str) -> Stream | None:
    """Puts a `Stream` under `sys.stdout` or `sys.stderr`, unless a caller has replaced that."""
    old = getattr(sys, name)
    if old is None or old is not getattr(sys, f"__{name}__"):
        return None
    stream = Stream(old.fileno(), "w", closefd=False)
    # A compiler's text may not fit the locale.
    text = io.TextIOWrapper(io.BufferedWriter(stream), old.encoding, "replace", line_buffering=True)
    setattr(sys, name, text)
    return stream


def say(text: str) -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(f"warning: {text}"), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    print(printable(f"error: {text}"), file=sys.stderr, flush=True)


def write_json(path: Path | None, document: dict[str, Any]) -> None:
    if path:
        write_text(path, json.dumps(document, indent=2) + "\n")
