"""Text from a case file or a compiler, made fit to show."""

import re

# With the marks that reorder text or end a line unseen.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with `?` for each control character but a tab or the end of a line."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n"))
