"""Text from a case file or a compiler, made fit to show."""

import re

# With the marks that reorder text or end a line unseen.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# An underscore inside a word, as in sm_90, is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>#|~&$]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")


def printable(text: str) -> str:
    """The text with `?` for each control character but a tab or the end of a line."""
    return _CONTROL.sub("?", text.replace("\r\n", "\n"))


def code_spans(text: str) -> list[str]:
    """Words and code by turns. Backticks are the only markup that a note or a title has."""
    return re.split("`([^`]+)`", " ".join(text.split()))


def prose(text: str) -> str:
    """A note or a title as Markdown."""
    return "".join(
        f"`{part}`" if at % 2 else _MARKUP.sub(r"\\\g<0>", part)
        for at, part in enumerate(code_spans(text))
    )


def fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside, so the text cannot end it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
