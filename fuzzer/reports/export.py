"""Writes a finding as a regression test, in the style of its upstream's own suite."""

import re
import textwrap
from dataclasses import replace

from fuzzer.backends.backend import HANG_LIMIT_S
from fuzzer.backends.source import block
from fuzzer.findings import Finding, ReproStyle
from fuzzer.reports.repro import Repro, needs_its_gpu, sanitized
from fuzzer.reports.scripts.script import folded, lay_out
from fuzzer.reports.text import printable
from fuzzer.reports.title import title
from fuzzer.verdicts import Kind

_WORDS_IN_A_NAME = 5


def regression_test(finding: Finding) -> str:
    """It checks every output, also of a kernel that does not build yet, so a fix must be right."""
    repro = Repro.of(finding)
    if repro.style in (None, ReproStyle.BUILD):
        launching = (style for style in repro.styles if style is not ReproStyle.BUILD)
        repro = replace(repro, style=next(launching, None))
    script = repro.script(finding.program, all_outputs=True)
    harness, body = script.harness, list(map(folded, script.steps))
    if finding.tool:
        body.insert(0, sanitized(finding.tool, harness.test_command))
    if finding.verdict.kind is Kind.HANG:
        body = [
            f"faulthandler.dump_traceback_later({HANG_LIMIT_S}, exit=True)",
            block("try", body),
            block("finally", ["faulthandler.cancel_dump_traceback_later()"]),
        ]
    statements = harness.test_module(_name(finding), list(script.definitions), body)
    imports = harness.source.imports | harness.imports
    return lay_out(_docstring(finding), imports, list(map(folded, statements)))


def _docstring(finding: Finding) -> str:
    """The title, which may quote a compiler, as text that cannot end the string."""
    text = "\n".join(textwrap.wrap(printable(f"Regression test: {title(finding)}."), 94))
    return text.replace("\\", "\\\\").replace('"', '\\"') + needs_its_gpu(finding.family.platform)


def _name(finding: Finding) -> str:
    """From what the failure needs, with its circumstances, such as a loop, last."""
    family = finding.family
    features = sorted(finding.features, key=lambda name: (name in family.circumstances, name))
    words = dict.fromkeys(re.findall("[a-z0-9]+", " ".join(features).lower()))
    return "_".join(["test", *(list(words)[:_WORDS_IN_A_NAME] or ["copy"])])
