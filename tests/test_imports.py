"""Imports run one way."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
PART = r"(fuzzer\.\w+|oracles|strategies)"


def test_no_folder_imports_one_that_imports_it():
    imports = {}
    for path in ROOT.glob("*/**/*.py"):
        if own := re.match(PART, ".".join(path.relative_to(ROOT).parts)):
            found = re.findall(rf"^ *(?:from|import) {PART}", path.read_text(), re.MULTILINE)
            imports.setdefault(own[0], set()).update(set(found) - {own[0]})
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("strategies") < order.index("oracles") < order.index("fuzzer.families")
    assert (imports["strategies"], imports["oracles"]) == (set(), {"strategies"})
