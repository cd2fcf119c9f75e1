"""`main.py PACKAGE HOOKS LEVEL SCRIPT [ARGUMENT...]` runs a script with each launch retargeted.

HOOKS is a backend's module, and PACKAGE the `__init__.py` of its top-level package. Its
`install(arch_variable, level)` replaces the DSL's launch function. LEVEL is the local assembler's
optimisation level. Each launch reads its architecture from the environment, so one worker serves
them all.
"""

import importlib
import importlib.util
import runpy
import sys
from pathlib import Path

ARCH_VARIABLE = "FUZZER_ARCH"


def _load_package(init: Path) -> None:
    """Imports a package by its path. Its folder may hold other releases of the DSL beside it."""
    spec = importlib.util.spec_from_file_location(init.parent.name, init)
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


if __name__ == "__main__":
    _, package, hooks, level, *sys.argv = sys.argv
    for init in (Path(__file__).parents[1] / "__init__.py", Path(package)):
        _load_package(init)
    importlib.import_module(hooks).install(ARCH_VARIABLE, int(level))
    runpy.run_path(sys.argv[0], run_name="__main__")
