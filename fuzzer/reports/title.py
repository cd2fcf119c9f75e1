"""A finding's title: its symptom and its trigger, in words. Backticks mark code."""

import contextlib
import functools
import re
from typing import Any, NamedTuple

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.description import Description, Wording, listed
from fuzzer.backends.family import LOCKSTEP, Family
from fuzzer.backends.platform import Mode
from fuzzer.findings import ARCHITECTURE, SETTING, Finding, Result, Row
from fuzzer.verdicts import Kind
from strategies.case import Case, InvalidCase

WITHOUT = "without"  # the axis of the table that takes a feature away
MISMATCH = re.compile(
    r"(?P<count>\d{1,9}) wrong in (?P<array>\w+) \((?P<zone>[a-z ]+)\); at (?P<index>\[[-\d, ]+\])"
    r" expected (?P<expected>[-+.\w]+), got (?P<got>[-+.\w]+)"
)

# How long a title may grow by naming so many of the other things that the kernel has.
_LENGTHS = {2: 120, 1: 150, 0: 0}
_MOST_OPTIONS = 2  # only a case that is not yet shrunk has more
_MINUTES = f"{HANG_LIMIT_S // 60} minutes"


class Symptom(NamedTuple):
    """Two starts for the description of a case to end."""

    headline: str
    sentence: str


# By kind, and then by a pattern in the signature.
_SYMPTOMS = {
    Kind.WRONG_RESULT: {
        "input": Symptom("An input array is changed by", "An input array is silently changed by"),
        "guard zone": Symptom("Out-of-bounds write from", "Memory outside an array is written by"),
        "": Symptom("Wrong result from", "The result is silently wrong for"),
    },
    Kind.CRASH: {
        "SIGSEGV": Symptom("Segfault {from}", "The process segfaults {on}"),
        "SIGABRT": Symptom("Abort {from}", "The process aborts {on}"),
        "(SIG[A-Z]+)": Symptom(r"\1 {from}", r"The process dies of \1 {on}"),
        "illegal (memory access|instruction)": Symptom(
            r"Illegal \1 from", r"The launch ends in an illegal \1 for"
        ),
        "misaligned address": Symptom(
            "Misaligned address from", "The launch faults at a misaligned address for"
        ),
        "": Symptom("Crash {from}", "The process crashes {on}"),
    },
    Kind.INTERNAL_ERROR: {
        r"^(\w+Error)\b.* in [\w.]+:(\w+)$": Symptom(
            r"`\1` in `\2` for", r"The compiler raises `\1` in `\2` for"
        ),
        "": Symptom("Internal compiler error for", "The compiler hits an internal error on"),
    },
    Kind.HANG: {"": Symptom("Hang {from}", f"Nothing comes back within {_MINUTES} {{on}}")},
    Kind.RACE: {"": Symptom("Data race in", "The generated code has a data race for")},
    Kind.REJECTED: {"": Symptom("Valid code is refused:", "The compiler refuses")},
}
_SLOW = Symptom(f"Over {_MINUTES} to compile", f"The compiler does not finish in {_MINUTES} with")
_UNJUDGED = Symptom("Refused:", "The compiler refuses")
_GRADIENT = Symptom("Wrong gradient for", "The backward pass silently gives a wrong gradient for")
_THREADS = Symptom("Thread-dependent wrong result from", "The result is silently wrong for")


@functools.lru_cache(maxsize=1024)  # the parts of one report all ask for it
def _source(family: Family[Any], case: Case) -> str:
    return family.emit(case).body


@functools.lru_cache(maxsize=1024)
def _plainer(family: Family[Any], case: Case, form: str) -> str | None:
    with contextlib.suppress(InvalidCase):
        family.validate(other := family.in_usual_spelling(case, form))
        return _source(family, other)
    return None


def wording(finding: Finding) -> Wording:
    source = _source(finding.family, finding.program)
    mismatch = MISMATCH.match(finding.verdict.detail)
    plainer = functools.partial(_plainer, finding.family, finding.program)
    return Wording(finding.dsl.vocabulary, source, mismatch["array"] if mismatch else None, plainer)


def describe(finding: Finding) -> Description:
    """The case in words, less what its table shows that the failure does not need."""
    word = wording(finding)
    needless = set(map(word, finding.table.get(WITHOUT, {}).get(Result.FAILS, ())))
    subject, options, others = finding.family.describe(finding.program, word)
    return Description(subject, options, tuple(x for x in others if x not in needless))


def needs_threads(finding: Finding) -> bool:
    """Whether it is a wrong result that goes when a block's threads run in step."""
    is_cured = Row(SETTING, LOCKSTEP, Result.PASSES) in finding.neighbours
    return is_cured and finding.verdict.kind is Kind.WRONG_RESULT


def title(finding: Finding) -> str:
    description = describe(finding)
    start, end = f"{symptom(finding).headline} {description.subject}", _architectures(finding)
    for count, length in _LENGTHS.items():
        extras = (*description.options[:_MOST_OPTIONS], *description.others[:count])
        text = start + f", with {listed(extras)}" * bool(extras) + end
        if len(text) <= length:
            break
    return text


def symptom(finding: Finding) -> Symptom:
    verdict, is_compiling = finding.verdict, finding.mode is Mode.COMPILE
    if verdict.kind in (Kind.CRASH, Kind.INTERNAL_ERROR):
        for text in (verdict.signature, verdict.detail):
            for pattern, words in finding.dsl.vocabulary.symptoms.items():
                if match := re.search(pattern, text):
                    return Symptom(match.expand(words), match.expand(words))
    if finding.is_refusal and not finding.valid_because:
        return _UNJUDGED
    if verdict.kind is Kind.HANG and is_compiling:
        return _SLOW
    if needs_threads(finding):
        return _THREADS
    if (mismatch := MISMATCH.match(verdict.detail)) and "grad" in mismatch["array"]:
        return _GRADIENT
    joints = {"from": "when compiling", "on": "when it compiles"}
    joints = joints if is_compiling else {"from": "from", "on": "on"}
    matches = ((re.search(p, verdict.signature), s) for p, s in _SYMPTOMS[verdict.kind].items())
    match, found = next((match, found) for match, found in matches if match)
    return Symptom(*(match.expand(words).format_map(joints) for words in found))


def _architectures(finding: Finding) -> str:
    """Where it fails, if that is only a few of the architectures that were tried."""
    cells = finding.table.get(ARCHITECTURE, {})
    failing = [*cells.get(Result.FAILS, ()), *cells.get(Result.FAILS_OTHERWISE, ())]
    if Result.PASSES in cells and 0 < len(failing) <= 2:
        return f", on {listed(failing)}"
    return f", on {finding.arch}" * (finding.mode is Mode.RETARGET and not cells)
