"""Words for a case, as someone who knows the DSL and not the fuzzer would put them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fuzzer.backends.words import FORMS, WORDS

_KINDS = {"f": "float", "bf": "bfloat", "tf": "tfloat", "i": "int", "u": "uint"}
_IN_PLACE = "-in-place"
# A method's own object is left out where it is a kernel's variable, such as `t0`.
_CALLED = re.compile(r"(?:\b[a-z]+\d+(?=\.)|(?<![\w.]))(\.?[A-Za-z][\w.]*)\(")
_KEYWORD = re.compile(r"[(, ](\w+)=(?!=)")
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
    # It may refer to the pattern's groups.
    symptoms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Wording:
    """A vocabulary, held to one failing kernel."""

    vocabulary: Vocabulary
    source: str
    wrong: str | None = None  # the array in which its failure shows
    # Its source with one form in the usual spelling, or None if it cannot do without that form.
    plainer: Callable[[str], str | None] = lambda _: None

    def known(self, feature: str) -> str | None:
        """The words for just this feature or form, if there are any."""
        feature = feature.replace(" ", "-")
        name = feature.replace("-", "_")
        ruled = [call.format(name) for call in self.vocabulary.calls if name.isidentifier()]
        for word in filter(None, (self.vocabulary.words.get(feature), *ruled)):
            if not _CALL.fullmatch(word):
                return word
            if word not in self.source or self._defines(word):
                continue
            if re.search(rf"(?<![\w.]){re.escape(word)}[(,]", self.source):
                return f"`{word}`"
        return WORDS.get(feature)

    def __call__(self, feature: str) -> str:
        """The words for any feature. One that has none is put together from its name."""
        construct, _, form = feature.replace(" ", "-").partition("/")
        if words := self.known(feature):
            return words
        if form:
            return self._spelling(construct, form)
        if construct.endswith(_IN_PLACE):
            return f"an in-place {self(construct.removesuffix(_IN_PLACE)).removeprefix('a ')}"
        if (dtype := dtype_name(construct)) != construct:
            return dtype
        return f"`{construct}`"

    def _defines(self, name: str) -> bool:
        """Whether it is a name of the kernel's own making, and so none of the DSL's."""
        return f"def {name}(" in self.source or f"class {name}:" in self.source

    def _spelling(self, construct: str, form: str) -> str:
        """A form, by the function or the keywords that it brings into the source."""
        if form in FORMS:
            return FORMS[form].format(self(construct))
        plainer = self.plainer(f"{construct}/{form}") or self.source
        calls, keywords = (
            [
                name
                for name in dict.fromkeys(p.findall(self.source))
                if name not in p.findall(plainer)
            ]
            for p in (_CALLED, _KEYWORD)
        )
        calls = [name for name in calls if not self._defines(name)]
        for stems in (form.split("-"), construct.split("-")):
            for name in (
                x for x in calls if any(stem[:4] in x.lower() for stem in stems if stem[2:])
            ):
                return f"`{name}`"
        if form == "function" and len(calls) == 1:
            return f"`{calls[0]}`"
        if 0 < len(keywords) <= 2:
            return f"{self(construct)} with {listed(f'`{name}`' for name in keywords)}"
        if len(calls) == 1 and "." in calls[0]:
            return f"{self(construct)} through `{calls[0]}`"
        return f"{self(construct)} ({form.replace('-', ' ')} form)"


def dtype_name(dtype: str) -> str:
    match = re.fullmatch(r"(f|bf|tf|i|u)(\d+)", dtype)
    return _KINDS[match[1]] + match[2] if match else dtype


def applied(form: str, operand: str) -> str:
    """The words for a form, with those for its operand put before what qualifies it."""
    head, *rest = re.split(r"(?= (?:with|through|from|over) | \([\w ]+ form\)$)", form, maxsplit=1)
    return f"{head} {operand}{''.join(rest)}"


def a(phrase: str) -> str:
    """The phrase with its indefinite article."""
    return f"{'an' if re.match(r'[`(]?([aeio]|un|8|1[18](?![0-9]))', phrase) else 'a'} {phrase}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *rest, final = [*dict.fromkeys(items)] or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final
