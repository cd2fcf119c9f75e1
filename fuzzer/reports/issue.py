"""Writes `issue.md`, under the headings of that upstream's bug form."""

from fuzzer.findings import Finding
from fuzzer.reports import sections
from fuzzer.reports.text import printable, prose
from fuzzer.reports.title import title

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
    """`repro` is that of `finding.as_filed`."""
    filed = finding.as_filed
    facts = sections.facts(filed)
    issue = (finding.dsl.bug_form or _PLAIN_FORM).format(
        title=prose(title(finding)),
        what_happens=sections.what_happens(finding),
        expected=sections.expected(filed),
        actual=sections.actual(filed),
        reproducer=sections.reproducer(filed, repro),
        context=sections.context(finding),
        release=prose(filed.version),
        toolkit=prose(facts["CUDA Toolkit"]),
        installation=facts["Installed with"].capitalize(),
        location=sections.location(filed),
        versions=sections.versions(filed),
    )
    return printable(issue)
