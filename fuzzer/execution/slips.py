"""Tells a slip in a compiler's own Python from a refusal that has the same exception type."""

import re
from pathlib import PurePath

_TRACEBACK = "Traceback (most recent call last):"
_FRAME = re.compile(
    r'^  File "(?P<path>.+)", line \d+, in (?P<function>.+)\n(?:    (?P<source>.*)\n)?',
    re.MULTILINE,
)
# Warp raises the exception again, with each function's line and a semicolon before the message.
_EXCEPTION = re.compile(r"^(?P<type>\w+)(?::(?:(?:.*\n.*\n;)+| )(?P<message>.*))?$", re.MULTILINE)

# The interpreter's own words. Those for a call that does not fit a signature, and for a name that
# a module lacks, are left out: they are what an older release says to a newer program.
_MESSAGES = {
    "AttributeError": r"' object has no attribute|object attribute .* is read-only|has no setter",
    "TypeError": (
        r"object (?:is not|does not support|cannot be interpreted)|has no len\(\)|unhashable type"
        r"|(?:unsupported|bad) operand type|not supported between|cannot unpack non-iterable"
        r"|indices must be|can only concatenate|can't multiply sequence|is not iterable"
        r"|^\w+\(\) arg(?:ument)?(?: \d)? must be"
    ),
    "ValueError": r"values to unpack|is an empty sequence|not in (?:list|tuple)|^zip\(",
    "NameError": r"is not defined|cannot access free variable",
    "RuntimeError": r"changed size during iteration|generator raised StopIteration",
    "ZeroDivisionError": "",
    "StopIteration": "",
}
_ON_PURPOSE = re.compile(r"^raise\b|\b(?:getattr|eval|exec)\(")  # or on behalf of the program
_OURS = re.compile(r"^<case_\d+>$|(?:^|/)(?:repro|worker_main)\.py$|/fuzzer/")
_ARRAYS = re.compile(r"(?:^|/)(?:numpy|cupy|ml_dtypes)/")


def find_slip(log: str) -> str | None:
    """The last exception and where it was raised, if it is a slip. The log has its folders."""
    _, found, traceback = log.rpartition(_TRACEBACK)
    if not found or not (exception := _EXCEPTION.search(traceback)):
        return None
    name, message = exception["type"], exception["message"] or ""
    if name not in _MESSAGES or not re.search(_MESSAGES[name], message):
        return None
    frames = list(_FRAME.finditer(traceback, 0, exception.start()))
    ours = [place for place, frame in enumerate(frames) if _OURS.search(frame["path"])]
    theirs = frames[ours[-1] + 1 :] if ours else frames
    if not theirs or _ARRAYS.search(theirs[0]["path"]):
        return None
    path, function, source = theirs[-1].groups("")
    if _ON_PURPOSE.search(source):
        return None
    return f"{name}: {message}"[:100] + f" in {PurePath(path).name}:{function}"
