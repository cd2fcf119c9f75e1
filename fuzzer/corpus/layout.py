"""Where things lie in a corpus, and how to tell one from a folder above or inside it."""

from collections.abc import Collection, Iterator
from pathlib import Path

from fuzzer.backends.registry import BACKENDS
from fuzzer.verdicts import UsageError

RECORD = "case.json"
VARIANTS = "variants"
PENDING = ".pending"
LOOSE = ("unexamined/*.json", "refusals/*.json", "refusals/*.py")  # named by content or by kind

# A wheel has the project's corpus inside the package, and a checkout has it beside the package.
_PACKAGED = Path(__file__).parents[1] / "baseline"
BASELINE = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "corpus"

_DEPTHS = ("*", "*/*")  # at which to look for a corpus inside a folder that is none


def entry_folders(root: Path) -> list[Path]:
    """Each folder under a backend's name, and each elsewhere that has a record."""
    return sorted(
        path
        for path in root.glob("*/*/")
        if not any(name.startswith((".", "__")) for name in path.parts[-2:])
        and (path.parent.name.lower() in BACKENDS or _has_record(path))
    )


def _has_record(folder: Path) -> bool:
    try:
        return (folder / RECORD).is_file()
    except OSError:  # a neighbour such as `lost+found`
        return False


def check(root: Path, others: Collection[Path] = ()) -> None:
    """Refuses a folder that would pass for an empty corpus. `others` are known to lie in it."""
    if not root.is_dir():
        raise UsageError(f"there is no corpus folder {root}")
    if entry_folders(root):
        return
    if _has_record(root):
        above = root.resolve().parent.parent
        raise UsageError(f"{root} is one entry's folder, and no corpus: use {above}")
    if any(map(_has_record, root.glob("[!.]*/"))):
        above = root.resolve().parent
        raise UsageError(f"{root} is one backend's folder, and no corpus: use {above}")
    known = {path.resolve() for path in others}
    if inside := sorted({path for path in _corpora_in(root) if path.resolve() not in known}):
        names = " or ".join(map(str, inside))
        raise UsageError(f"{root} is no corpus, though it holds one: use {names}")


def _corpora_in(root: Path) -> Iterator[Path]:
    for depth in _DEPTHS:
        for pattern in (f"[!.]*/*/{RECORD}", f"{PENDING}/*.json", *LOOSE):
            for path in root.glob(f"{depth}/{pattern}"):
                yield path.parents[pattern.count("/")]
