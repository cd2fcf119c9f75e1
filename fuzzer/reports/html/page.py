"""Fills the template. All text is escaped, and the page loads nothing and runs only its script."""

import base64
import contextlib
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from fuzzer.findings import Entry, Finding, Result, Status
from fuzzer.options import is_link
from fuzzer.reports import releases, sections
from fuzzer.reports.bugs import bugs_of
from fuzzer.reports.html import timeline
from fuzzer.reports.html.campaign import Run
from fuzzer.reports.opening import axis_name, change, opening
from fuzzer.reports.text import code_spans, printable
from fuzzer.reports.title import wording
from fuzzer.verdicts import Kind

_FORMATTER = HtmlFormatter(style="github-dark")
# Highlighting would take most of the time and the bytes of a larger page.
_MOST_HIGHLIGHTED = 200


def write_page(entries: Sequence[Entry], damaged: Sequence[str], run: Run | None) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["link"] = is_link
    environment.filters |= {
        "python": _highlighted if len(entries) <= _MOST_HIGHLIGHTED else _plain,
        "prose": _prose,
        "source": _source,
        "opening": opening,
        "facts": sections.facts,
        "observed": sections.observed,
        "tried": releases.tried,
        "sizes": _sizes,
        "changes": _changes,
        "outline": _outline,
    }
    bugs = bugs_of(entries)
    script = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    page = environment.get_template("page.html").render(
        bugs=bugs,
        entry_count=len(entries),
        filters={
            "DSL": {entry.finding.backend: entry.finding.dsl.title for entry in entries},
            "Kind": {kind: kind for kind in Kind if any(kind in bug.kinds for bug in bugs)},
            "Status": {status: status for status in Status},
        },
        damaged=damaged,
        run=run,
        results=list(Result),
        signs={Result.FAILS: "✗", Result.PASSES: "✓"},
        timeline=timeline,
        points=timeline.points([bug.entry for bug in bugs]),
        code_style=Markup(_FORMATTER.get_style_defs(".highlight")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _source(entry: Entry) -> str:
    """The saved repro, or only the kernel if that file is gone."""
    with contextlib.suppress(OSError):
        return entry.filed_repro.read_text(encoding="utf-8-sig", errors="replace")
    filed = entry.finding.as_filed
    return filed.family.emit(filed.program).text


def _highlighted(source: str) -> Markup:
    """The source as highlighted HTML. Pygments does the escaping."""
    return Markup(highlight(source, PythonLexer(), _FORMATTER))


def _plain(source: str) -> Markup:
    return Markup('<pre class="log code">%s</pre>') % source


def _prose(text: str) -> Markup:
    parts = enumerate(code_spans(text))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def _sizes(finding: Finding) -> dict[str, dict[int, Result]]:
    """The table's axes that are sizes."""
    return {
        axis: {int(value): result for result, values in cells.items() for value in values}
        for axis, cells in finding.table.items()
        if all(value.isdigit() for values in cells.values() for value in values)
    }


def _changes(finding: Finding) -> dict[str, dict[Result, str]]:
    """The table's other axes, in words."""
    word, sizes = wording(finding), _sizes(finding)
    return {
        axis_name(axis): {
            result: ", ".join(change(finding, word, axis, value) for value in cells[result])
            for result in Result
            if result in cells
        }
        for axis, cells in finding.table.items()
        if axis not in sizes
    }


def _outline(rows: Sequence[str]) -> str:
    """The wrong cells of a map, as an SVG path."""
    runs = ((y, *run.span()) for y, row in enumerate(rows) for run in re.finditer("x+", row))
    return "".join(f"M{start} {y}H{stop}v1H{start}z" for y, start, stop in runs)
