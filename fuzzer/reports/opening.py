"""The first paragraph of a report: what is wrong, when, and what avoids it.

Each sentence rests on something in the record. Backticks mark code, and are the only markup.
"""

from collections.abc import Iterator

from fuzzer.backends.description import Wording, dtype_name, listed
from fuzzer.backends.family import LOCKSTEP
from fuzzer.backends.platform import Mode
from fuzzer.findings import ARCHITECTURE, SETTING, Finding, Result
from fuzzer.reports.pattern import wrong_elements
from fuzzer.reports.releases import affected
from fuzzer.reports.title import WITHOUT, describe, symptom, wording

_MOST_OTHERS = 4
_CURES = (SETTING, WITHOUT, "aliasing", "numbers")  # the axes whose values leave the task as it is
_PLAIN = (*_CURES, ARCHITECTURE, "swizzle")  # those that are no name in the source
_ALIASING = {
    "no write in place": "a new tile in place of the overwritten one",
    "distinct accumulators": "an accumulator for each product",
    "chained accumulators": "one product as the accumulator of the other",
    "all constant": "constants in place of the run-time values",
}


def opening(finding: Finding) -> str:
    word, (subject, options, others) = wording(finding), describe(finding)
    extras = listed((*options, *others[:_MOST_OTHERS]))
    sentences = (
        f"{symptom(finding).sentence} {subject}{f', with {extras}' * bool(extras)}.",
        wrong_elements(finding.as_filed.verdict),
        f"Why it is valid: {finding.valid_because}" * bool(finding.valid_because),
        *_conditions(finding, word),
        *_cures(finding, word, f"{symptom(finding).sentence} {subject}"),
        where_it_shows(finding),
        affected(finding),
    )
    return " ".join(filter(None, sentences))


def change(finding: Finding, word: Wording, axis: str, value: str) -> str:
    """A value of the finding's table, in words."""
    if value == LOCKSTEP:
        return "one thread a block" if finding.mode is Mode.CPU else "one warp a block"
    if axis == SETTING and value.startswith("no "):
        return f"{word(value.removeprefix('no '))} left out"
    if axis in (SETTING, WITHOUT):
        return word(value) if " " not in value or word.known(value) else value
    if value.endswith(" not shared"):
        return f"a tile of its own for one use of `{value.split()[0]}`"
    if axis == "swizzle":
        return f"`Swizzle({value.replace(',', ', ')})`"
    return _ALIASING.get(value) or " into ".join(map(dtype_name, value.split(" to ")))


def axis_name(axis: str) -> str:
    if axis.startswith("dtype "):
        return f"in place of {dtype_name(axis.removeprefix('dtype '))}"
    names = {"mma dtypes": "dtypes of the product", "threads": "threads a block"}
    return names.get(axis, axis if axis in _PLAIN else f"`{axis}`")


def setting(axis: str, values: list[str]) -> str:
    """Values of an axis that `change` has put in words, as they follow "with"."""
    either = listed(values, "or")
    if axis.startswith("dtype ") or axis == "threads":
        return f"{either} {axis_name(axis)}"
    if axis == "mma dtypes":
        return f"a product of {either}"
    return either if axis in _PLAIN else f"`{axis}` = {either}"


def _conditions(finding: Finding, word: Wording) -> Iterator[str]:
    """The sizes, dtypes and architectures on which it depends, and those on which it does not."""
    passing, always = [], dict[str, bool]()
    for axis, cells in finding.table.items():
        fails, passes = (
            [change(finding, word, axis, value) for value in cells.get(result, ())]
            for result in (Result.FAILS, Result.PASSES)
        )
        if axis == ARCHITECTURE and fails and passes:
            yield f"It fails for {listed(fails)}, and passes for {listed(passes)}."
        elif passes and axis not in _CURES:
            passing.append(f"with {setting(axis, passes)}")
        if (kind := _kind(axis)) and (len(fails) > 1 or len(cells) > 1):
            always[kind] = always.get(kind, True) and len(cells) == 1
    if passing:
        yield f"It passes {'; '.join(passing)}."
    if kinds := [kind for kind in always if always[kind]]:
        yield f"It fails with every {listed(kinds)} that was tried."
    if finding.mode is Mode.RETARGET or (ARCHITECTURE in finding.table and finding.can_retarget):
        yield "Any architecture but the GPU's own ran as retargeted PTX."


def _kind(axis: str) -> str | None:
    kinds = {ARCHITECTURE: ARCHITECTURE, "threads": "block size"}
    return kinds.get(axis, "dtype" if "dtype" in axis else "tile size" if axis.isupper() else None)


def _cures(finding: Finding, word: Wording, subject: str) -> Iterator[str]:
    rows = [row for row in finding.neighbours if row.axis in _CURES]
    words = {row: change(finding, word, row.axis, row.value) for row in rows}
    passing = [row for row in rows if row.result is Result.PASSES]
    cures = [words[row] for row in passing if row.axis != WITHOUT]
    failing = [words[row] for row in rows if (row.axis, row.result) == (SETTING, Result.FAILS)]
    if len(cures) > 1:
        yield f"Any one of these avoids it: {'; '.join(cures)}."
    elif cures:
        yield f"It is avoided with {cures[0]}."
    elif len(failing) > 1:
        yield "No option that was tried avoids it."
    elif failing:
        yield f"It fails with {failing[0]} too."
    # That it passes without its own subject, or without an option that was dropped, is no news.
    told = " ".join((subject, *cures)).lower()
    taken = (row for row in passing if row.axis == WITHOUT and word.known(row.value))
    if needed := [words[row] for row in taken if words[row].lower().removeprefix("a ") not in told]:
        yield f"It also passes without {listed(needed, 'or')}."


def where_it_shows(finding: Finding) -> str:
    """For a finding that came from `cpu` mode, what is known of the mode that people ship."""
    others, stand_in = finding.other_modes, finding.stand_in
    if finding.on_gpu:
        table = ", and the changes above were tried in that way" * bool(finding.neighbours)
        return f"The reproducer fails on a GPU. It was first seen with {stand_in}{table}."
    if not stand_in:
        also = {Result.FAILS: ".", Result.FAILS_OTHERWISE: ", with another message."}
        ending = also.get(others.get(Mode.CPU, Result.PASSES))
        return f"It fails on the CPU too{ending}" if ending else ""
    on_gpu = {
        None: "it was not run on a GPU",
        Result.PASSES: "it passed on a GPU",
        Result.FAILS_OTHERWISE: "on a GPU it failed in another way",
    }.get(others.get(Mode.GPU), "it could not be run on a GPU")
    if others.get(Mode.COMPILE) is Result.PASSES and Mode.GPU not in others:
        on_gpu = "it compiles for a GPU, and was not run on one"
    if LOCKSTEP in finding.table.get(SETTING, {}).get(Result.FAILS_OTHERWISE, ()):
        alone = "With one thread a block it fails in another way"
        return f"That is with {stand_in}. {alone}, and {on_gpu}."
    return f"It has been seen only with {stand_in}: {on_gpu}."
