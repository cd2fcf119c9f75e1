"""A replay as JUnit XML: an entry that differs from its record is a failure."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from fuzzer.findings.corpus import Entry
from fuzzer.findings.replay import Outcome, Replay

_NOT_XML = re.compile("[^\t\n -~\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_junit(
    path: Path, results: Sequence[tuple[Entry, Replay]], damaged: Sequence[str]
) -> None:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="tile-fuzzer replay")

    def add(group: str, name: str, seconds: float, tag: str, message: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname=group, time=f"{seconds:.3f}")
        case.set("name", _NOT_XML.sub("?", name))
        child = ElementTree.SubElement(case, tag)
        child.text = _NOT_XML.sub("?", message)
        if tag != "system-out":
            child.set("message", child.text)

    for entry, result in results:
        add(entry.finding.backend, entry.id, result.seconds, _tag(result), str(result))
    for number, problem in enumerate(damaged, 1):
        add("corpus", f"damaged entry {number}", 0, "error", problem)
    counted = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    for name, pattern in counted.items():
        suite.set(name, str(len(suite.findall(pattern))))
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _tag(result: Replay) -> str:
    if result.outcome is Outcome.SKIPPED:
        return "error" if result.broken else "skipped"
    return "failure" if result.differs else "system-out"
