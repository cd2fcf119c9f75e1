"""Writes results as JUnit XML."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from fuzzer.files import writing

_NOT_XML = re.compile("[^\t\n -~\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Row(NamedTuple):
    """One test case. `system-out` is the tag of one that passed."""

    group: str
    name: str
    seconds: float
    tag: Literal["system-out", "failure", "error", "skipped"]
    message: str


def write_junit(path: Path, title: str, rows: Sequence[Row]) -> None:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=title)
    for group, name, seconds, tag, message in rows:
        case = ElementTree.SubElement(suite, "testcase", classname=group, time=f"{seconds:.3f}")
        case.set("name", _NOT_XML.sub("?", name))
        child = ElementTree.SubElement(case, tag)
        child.text = _NOT_XML.sub("?", message)
        if tag != "system-out":
            child.set("message", child.text)
    counted = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    for name, pattern in counted.items():
        suite.set(name, str(len(suite.findall(pattern))))
    ElementTree.indent(root)
    with writing(path):
        ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)
