"""Writes `issue.md`, under the headings of that upstream's bug form."""

from fuzzer.backends.backend import Backend
from fuzzer.execution.host import Host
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
    return in_form(
        finding.dsl,
        sections.facts(filed),
        filed.host,
        title=prose(title(finding)),
        what_happens=sections.what_happens(finding),
        expected=sections.expected(filed),
        actual=sections.actual(filed),
        reproducer=sections.reproducer(filed, repro),
        context=sections.context(finding),
        impact="None is known: the kernel is generated, and comes from no application.",
    )


def in_form(dsl: Backend, facts: dict[str, str], host: Host | None, **parts: str) -> str:
    """The parts, which are Markdown, and the facts of the machine in the DSL's bug form."""
    issue = (dsl.bug_form or _PLAIN_FORM).format(
        release=prose(facts[dsl.distribution]),
        toolkit=prose(facts["CUDA Toolkit"]),
        installation=facts["Installed with"].capitalize(),
        location=sections.location(host),
        versions=sections.versions(facts),
        **parts,
    )
    return printable(issue)
