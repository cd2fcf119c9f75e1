"""Words for a case, as someone who knows the DSL and not the fuzzer would put them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzzer.backends.words import WORDS

_KINDS = {"f": "float", "bf": "bfloat", "tf": "tfloat", "i": "int", "u": "uint"}
_IN_PLACE = "-in-place"
_CALL = re.compile(r"[\w.]+")


class Description(NamedTuple):
    """A shrunk case as noun phrases. Backticks mark code, and are the only markup."""

    subject: str  # such as "`ct.min` of an (8, 32) float32 tile in a loop"
    options: tuple[str, ...] = ()  # that it is built with
    others: tuple[str, ...] = ()  # what else it has, the most telling first


@dataclass(frozen=True)
class Vocabulary:
    """A DSL's own words."""

    # By feature or setting. A bare name is a function, which is used only for a kernel that has it.
    words: Mapping[str, str] = field(default_factory=dict)
    calls: tuple[str, ...] = ()  # how an op's function is named as a rule, such as "wp.tile_{}"
    # By a pattern in a failure's signature or log, the start of a title that the subject ends.
    symptoms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Wording:
    """A vocabulary, held to one failing kernel."""

    vocabulary: Vocabulary
    source: str
    wrong: str | None = None  # the array in which its failure shows

    def known(self, feature: str) -> str | None:
        """The words for just this feature or form, if there are any."""
        feature = feature.replace(" ", "-")
        name = feature.replace("-", "_")
        ruled = [call.format(name) for call in self.vocabulary.calls if name.isidentifier()]
        for word in filter(None, (self.vocabulary.words.get(feature), *ruled)):
            if not _CALL.fullmatch(word):
                return word
            if word in self.source and re.search(rf"(?<![\w.]){re.escape(word)}[(,]", self.source):
                return f"`{word}`"
        return WORDS.get(feature)

    def __call__(self, feature: str) -> str:
        """The words for any feature. One that has none is put together from its name."""
        construct, _, form = feature.replace(" ", "-").partition("/")
        if words := self.known(feature):
            return words
        if form:
            return f"{self(construct)} ({form.replace('-', ' ')} form)"
        if construct.endswith(_IN_PLACE):
            return f"an in-place {self(construct.removesuffix(_IN_PLACE)).removeprefix('a ')}"
        if (dtype := dtype_name(construct)) != construct:
            return dtype
        return f"`{construct}`"


def dtype_name(dtype: str) -> str:
    match = re.fullmatch(r"(f|bf|tf|i|u)(\d+)", dtype)
    return _KINDS[match[1]] + match[2] if match else dtype


def a(phrase: str) -> str:
    """The phrase with its indefinite article."""
    return f"{'an' if re.match(r'[`(]?([aeio]|un|8|1[18](?![0-9]))', phrase) else 'a'} {phrase}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *rest, final = [*dict.fromkeys(items)] or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final
