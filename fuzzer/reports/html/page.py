"""Fills the template. It escapes all text, and the page has no script and loads nothing."""

import re
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from fuzzer.findings import Entry, Finding, Result
from fuzzer.options import is_link
from fuzzer.reports import sections
from fuzzer.reports.html import timeline
from fuzzer.reports.html.campaign import Run
from fuzzer.reports.repro import repro_of
from fuzzer.reports.text import printable
from fuzzer.verdicts import Kind

_FORMATTER = HtmlFormatter(style="github-dark")
_SEVERITY = (
    *(Kind.WRONG_RESULT, Kind.RACE, Kind.CRASH, Kind.HANG),
    *(Kind.INTERNAL_ERROR, Kind.REJECTED),
)


def write_page(entries: Sequence[Entry], damaged: Sequence[str], run: Run | None) -> str:
    environment = Environment(
        loader=PackageLoader("fuzzer.reports.html", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["link"] = is_link
    environment.filters |= {
        "python": _highlighted,
        "note": _note,
        "repro": repro_of,
        "observed": sections.observed,
        "shapes": _shapes,
        "runs": lambda row: [match.span() for match in re.finditer("x+", row)],
    }
    page = environment.get_template("page.html").render(
        entries=sorted(entries, key=lambda e: _SEVERITY.index(e.finding.verdict.kind)),
        damaged=damaged,
        run=run,
        results=list(Result),
        signs={Result.FAILS: "✗", Result.PASSES: "✓"},
        timeline=timeline,
        points=timeline.points(entries),
        code_style=Markup(_FORMATTER.get_style_defs(".highlight")),
    )
    return printable(page)


def _highlighted(source: str) -> Markup:
    """The source as highlighted HTML. Pygments does the escaping."""
    return Markup(highlight(source, PythonLexer(), _FORMATTER))


def _note(text: str) -> Markup:
    parts = enumerate(sections.code_spans(text))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def _shapes(finding: Finding) -> dict[str, dict[int, Result]]:
    """The table's axes that are sizes."""
    return {
        axis: {int(value): result for result, values in cells.items() for value in values}
        for axis, cells in finding.table.items()
        if all(value.isdigit() for values in cells.values() for value in values)
    }
