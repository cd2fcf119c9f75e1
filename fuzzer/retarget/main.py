"""`main.py LEVEL SCRIPT [ARGUMENT...]` runs a script with each `ct.launch` retargeted.

LEVEL is the local assembler's optimisation level. Each launch reads the architecture to compile
for from the environment, so one worker serves them all.
"""

import importlib
import importlib.util
import runpy
import sys
from pathlib import Path

ARCH_VARIABLE = "FUZZER_ARCH"

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location(
        "retarget", Path(__file__).with_name("__init__.py")
    )
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    _, level, *sys.argv = sys.argv
    importlib.import_module("retarget.launch").install(ARCH_VARIABLE, int(level))
    runpy.run_path(sys.argv[0], run_name="__main__")
