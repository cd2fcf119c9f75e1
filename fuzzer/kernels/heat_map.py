"""The result of a check as one HTML page, with a cell for each configuration."""

from pathlib import Path

import jinja2

from fuzzer.kernels import report
from fuzzer.kernels.check import Check
from fuzzer.kernels.space import Point, spell
from fuzzer.reports import html
from fuzzer.reports.text import printable

# The style sheet's names for a neighbour's results.
_COLOURS = {report.PASSED: "passes", report.FAILED: "fails", report.REFUSED: "fails otherwise"}
_MOST_COLUMNS = 16


def heat_map(check: Check) -> str:
    """The last parameters run across, as many as fit, and the others run down."""
    outcomes, axes = check.outcomes, len(check.space.extents)
    cuts = range(axes // 2, axes + 1)
    cut = next(at for at in cuts if len({point[at:] for point in outcomes}) <= _MOST_COLUMNS)

    def label(part: Point, start: int) -> list[str]:
        steps = (check.space.along(*step) for step in enumerate(part, start))
        return [",".join(f"{name}={spell(x)}" for name, x in step.items()) for step in steps]

    def cell(point: Point) -> dict[str, str]:
        if not (outcome := outcomes.get(point)):
            return {"colour": "", "text": "", "title": "not valid, or not reached"}
        column = report.column(outcome)
        return {
            "colour": _COLOURS.get(column, ""),
            "text": outcome.blame.culprit if outcome.blame else column,
            "title": "\n".join([check.space.words(point), *report.explanation(outcome)]),
        }

    across = sorted({point[cut:] for point in outcomes})
    down = sorted({point[:cut] for point in outcomes})
    loader = jinja2.FileSystemLoader([Path(__file__).parent, *html.__path__])
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("heat_map.html")
    page = template.render(
        heading=report.heading(check),
        columns=[label(part, cut) for part in across],
        rows=[(label(row, 0), [cell(row + part) for part in across]) for row in down],
        text="\n".join(report.lines(check)).strip(),
    )
    return printable(page)
