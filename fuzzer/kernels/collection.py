"""Which files are kernel files, as far as their text says."""

from pathlib import Path

from fuzzer.backends.registry import BACKENDS
from fuzzer.kernels import file
from fuzzer.kernels.names import defined_by
from fuzzer.verdicts import UsageError

_DEFINITIONS = {"PARAMETERS", "arrays", "launch", "reference"}


def is_kernel_file(path: Path) -> bool:
    """Whether it imports a DSL and lacks at most one definition, which a check then reports."""
    try:
        kernel = file.read(path)
    except (UsageError, OSError):
        return False
    names = set[str]().union(*map(defined_by, kernel.tree.body))
    has_space = "PARAMETERS" in names or kernel.dsl.pin_tuning is not None
    return has_space and len(_DEFINITIONS - names) <= 1


def lies_in_a_corpus(path: Path) -> bool:
    """A corpus may come from anyone, so none of its files is run for being there."""
    patterns = ("case.json", *(f"{name}/*/case.json" for name in BACKENDS))
    return any(any(folder.glob(pattern)) for folder in path.parents for pattern in patterns)
