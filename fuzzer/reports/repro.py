"""Writes `repro.py`: the very kernel text that was run, its check, and a control that passes."""

import difflib
import json
import textwrap
from collections.abc import Iterator
from typing import Any

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import BACKENDS
from fuzzer.backends.source import Source
from fuzzer.execution.flakiness import repeats_to_replay
from fuzzer.execution.sanitizer import PROGRAM, Tool
from fuzzer.findings import Control, Finding
from fuzzer.reports.check_script import write_check
from fuzzer.verdicts import Kind, Rate
from strategies.case import Case

CONTROL_FAILS, CASE_STARTS = "the control fails too:", "the failing case:"

# The control runs as a module of its own, since a DSL may build all the kernels of one together.
_MARK = "# The control"
_CONTROL = f"""
{_MARK} is the text above with these edits: {{label}}.
EDITS = [
{{edits}}
]

def control():
    text = pathlib.Path(__file__).read_text().partition("{_MARK}")[0]
    for old, new in EDITS:
        text = text.replace(old, new)
    print("the control, {{label}}:", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "control.py").write_text(text + "main()")
        try:
            runpy.run_path(folder + "/control.py", run_name="control")
        except (Exception, SystemExit) as error:
            print("{CONTROL_FAILS}", repr(error))
    print("{CASE_STARTS}", flush=True)
"""
_RETARGETED = """

It needs an {0} GPU, and has not been run on one. The failure was seen with the {0} PTX
reassembled for another GPU.
"""


def repro_of(finding: Finding) -> str:
    verdict, case = finding.verdict, finding.program
    return write_repro(
        finding.family, case, verdict.kind, verdict.rate, finding.tool, finding.control
    )


def write_repro(
    family: Family[Any],
    case: Case,
    kind: Kind,
    rate: Rate | None = None,
    tool: Tool | None = None,
    control: Control | None = None,
) -> str:
    platform = family.platform
    launches = repeats_to_replay(rate) if platform.mode.on_gpu and not tool else 1
    check = write_check(family, case, launches)
    start = textwrap.indent("\n".join(_start(platform, kind, tool, bool(control))), "    ")
    ending = f'if __name__ == "__main__":\n{start}'
    imports = check.imports | {"import importlib.metadata"}
    imports |= {f"import {name}" for name in ("faulthandler", "subprocess", "sys") if name in start}
    if control:
        imports |= {"import pathlib", "import runpy", "import tempfile"}
        passing = write_check(family, control.program, launches)
        texts = (Source(imports | s.imports, s.body).text + "\n" for s in (check, passing))
        edits = "\n".join(
            f"    ({json.dumps(old)},\n     {json.dumps(new)})," for old, new in _edits(*texts)
        )
        label = f"{control.axis} {control.value}"
        ending = f"{_CONTROL.format(label=label, edits=edits).strip()}\n\n{ending}"
    title = f"{BACKENDS[platform.backend].title}, {platform.mode} mode: {kind.replace('-', ' ')}."
    note = _RETARGETED.format(platform.arch) * (platform.mode is Mode.RETARGET)
    text = Source(imports, f"{check.body}\n\n{ending}").text
    cure = "it is accepted" if kind is Kind.REJECTED else "that is fixed"
    return f'"""{title} Exits 0 once {cure}.{note}"""\n\n{text}\n'


def _start(platform: Platform, kind: Kind, tool: Tool | None, has_control: bool) -> Iterator[str]:
    backend = BACKENDS[platform.backend]
    if tool:
        yield 'if "--inside" not in sys.argv:'
        yield f"    sanitizer = {json.dumps([PROGRAM, *tool.flags, '--error-exitcode=1'])}"
        yield '    sys.exit(subprocess.call([*sanitizer, sys.executable, __file__, "--inside"]))'
    names = json.dumps([backend.distribution, *backend.companions])
    yield "installed = {d.name: d.version for d in importlib.metadata.distributions()}"
    yield f'print(*(f"{{n}} {{installed[n]}}" for n in {names} if n in installed), flush=True)'
    if platform.mode is Mode.RETARGET:
        here = '"this GPU is sm_" + cp.cuda.Device().compute_capability'
        yield f'print("the failure needs {platform.arch};", {here})'
    if kind is not Kind.WRONG_RESULT:
        # CuTe DSL's own hook prints an internal error without its traceback.
        yield from ("faulthandler.enable()", "sys.excepthook = sys.__excepthook__")
    if has_control:
        yield "control()"
    if kind is Kind.HANG:
        yield f"faulthandler.dump_traceback_later({HANG_LIMIT_S}, exit=True)"
    yield "main()"


def _edits(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Replacements of whole lines, each with enough of the lines above it to match only once."""
    old, new = before.splitlines(True), after.splitlines(True)
    for start, stop, first, last in _changes(old, new):
        text, above = "".join(new[:first] + old[start:]), first
        while above and text.count("".join(new[above:first] + old[start:stop])) != 1:
            above -= 1
        yield "".join(new[above:first] + old[start:stop]), "".join(new[above:last])


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """The ranges that differ, a line at a time where both have as many."""
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for tag, start, stop, first, last in matcher.get_opcodes():
        if tag == "replace" and stop - start == last - first:
            yield from (
                (start + n, start + n + 1, first + n, first + n + 1) for n in range(last - first)
            )
        elif tag != "equal":
            yield start, stop, first, last
