"""Writes `issue.md`, under the headings of that upstream's bug form."""

from fuzzer.findings import Finding
from fuzzer.reports import sections
from fuzzer.reports.text import printable

_PLAIN_FORM = """\
# {title}

{what_happens}

## Expected

{expected}

## Actual

{actual}

## Reproducer

{reproducer}

## Versions

{versions}

## Context

{context}
"""


def write_issue(finding: Finding, repro: str) -> str:
    issue = (finding.dsl.bug_form or _PLAIN_FORM).format(
        title=sections.title(finding),
        what_happens=sections.what_happens(finding),
        expected=sections.expected(finding),
        actual=sections.actual(finding),
        reproducer=sections.reproducer(finding, repro),
        context=sections.context(finding),
        release=sections.fenced(finding.version),
        versions=sections.versions(finding),
    )
    return printable(issue)
