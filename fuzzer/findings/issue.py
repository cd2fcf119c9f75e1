"""Writes `issue.md`, under the headings of that upstream's bug form."""

from fuzzer.findings import sections
from fuzzer.findings.finding import Finding

_CUTILE = """\
# [BUG]: {title}

### Version

{versions}

### Describe the bug.

{what_happens}

**Expected.** {expected}

### Minimum reproducible example

{reproducer}

### Relevant log output

{actual}

### Other/Misc.

{context}
"""
_WARP = """\
# {title}

### Bug Description

{what_happens}

**Expected.** {expected}

**Actual.**

{actual}

**Reproducer.** {reproducer}

{context}

### Application / Workflow Impact

None is known: the kernel is generated, and comes from no application.

### Warp Version

{release}

### System Information

{versions}
"""
_CUTE = """\
# [BUG] {title}

### Which component has the problem?

CuTe DSL

### Bug Report

**Describe the bug**

{what_happens}

{actual}

**Steps/Code to reproduce bug**

{reproducer}

**Expected behavior**

{expected}

**Environment details**

{versions}

**Additional context**

{context}
"""
_FORMS = {"cutile": _CUTILE, "warp": _WARP, "cute": _CUTE}


def write_issue(finding: Finding, repro: str) -> str:
    return _FORMS[finding.backend].format(
        title=sections.title(finding),
        what_happens=sections.what_happens(finding),
        expected=sections.expected(finding),
        actual=sections.actual(finding),
        reproducer=sections.reproducer(finding, repro),
        context=sections.context(finding),
        release=sections.fenced(finding.version),
        versions=sections.versions(finding),
    )
