"""The `planted` part of `triage-bench`: campaigns on copies of the DSLs with one fault each."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus.replay import target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.findings import Entry

ROOT = Path(__file__).parents[1]
FAULTS = Path(__file__).with_name("planted-faults.toml")
# Within `site-packages`. CuTe DSL's `.pth` file finds `cutlass` through the package round it.
PACKAGES = {"cutile": "cuda/tile", "warp": "warp", "cute": "nvidia_cutlass_dsl"}
_POLL_S = 0.5


class Fault(Struct, frozen=True, forbid_unknown_fields=True):
    backend: str
    entry: str  # of the corpus, in the same op
    description: str
    file: str  # within the backend's package
    old: str
    new: str
    only: list[str]
    mode: Mode = Mode.CPU


def read_faults() -> dict[str, Fault]:
    return msgspec.toml.decode(FAULTS.read_bytes(), type=dict[str, Fault])


def installed(backend: str) -> Path:
    distribution = importlib.metadata.distribution(BACKENDS[backend].distribution)
    return Path(str(distribution.locate_file(PACKAGES[backend])))


def patched_text(fault: Fault) -> str:
    text = (installed(fault.backend) / fault.file).read_text()
    if (count := text.count(fault.old)) != 1:
        sys.exit(f"cannot plant a fault in {fault.file}, which has its old text {count} times")
    return text.replace(fault.old, fault.new)


def plant(fault: Fault, folder: Path) -> Path:
    """An interpreter that imports a copy of the DSL with the fault. The copy lies in `folder`."""
    package = folder / PACKAGES[fault.backend]
    shutil.copytree(installed(fault.backend), package, copy_function=_link_or_copy)
    path = package / fault.file
    for link in (path, *path.parent.glob(f"__pycache__/{path.stem}.*")):
        link.unlink()  # a write through the link would change the installed DSL
    path.write_text(patched_text(fault))
    python = folder / "python"
    where, interpreter = shlex.quote(str(folder)), shlex.quote(sys.executable)
    python.write_text(f'#!/bin/sh\nPYTHONPATH={where} exec {interpreter} "$@"\n')
    python.chmod(0o755)
    return python


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@contextlib.contextmanager
def _campaign(
    fault: Fault, python: Path, folder: Path, arguments: argparse.Namespace
) -> Iterator[subprocess.Popen[bytes]]:
    """A campaign whose corpus, log and JSON lie in `folder`. Leaving the block ends it."""
    options = {
        "backend": fault.backend,
        "mode": fault.mode,
        "only": ",".join(fault.only),
        "toolchain": python,
        "corpus": folder / "corpus",
        "json": folder / "results.json",
        "jobs": 1,
        "seed": arguments.seed,
        "budget": f"{arguments.budget:.0f}s",
    }
    command = [sys.executable, "-m", "fuzzer", *(f"--{k}={v}" for k, v in options.items())]
    environment = {**os.environ, "XDG_CACHE_HOME": str(python.parent / "cache")}
    with (
        (folder / "log.txt").open("wb") as log,
        subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.terminate()


def _new_entries(campaign: subprocess.Popen[bytes], corpus: Path, old: set[str]) -> Iterator[Entry]:
    """Each entry that the campaign saves as a new bug, once it is shrunk."""
    seen, is_running = set(old), True
    while is_running:
        time.sleep(_POLL_S)
        is_running = campaign.poll() is None
        if {path.name for path in corpus.glob("*/[!.]*/")} <= seen:
            continue
        for entry in Corpus(corpus).read()[0]:
            if entry.id not in seen and entry.finding.shrunk and not entry.finding.duplicate_of:
                seen.add(entry.id)
                yield entry


def _needs_the_fault(entry: Entry, runner: Runner) -> bool:
    """Whether the unchanged DSL does something else with the entry's case."""
    finding = entry.finding
    target = target_of(finding, toolchains.resolve(None))
    verdict = runner.run(target, finding.family.trial(finding.program), Deadline())
    return not verdict.matches(finding.verdict)


def _examine(
    fault: Fault, folder: Path, runner: Runner, arguments: argparse.Namespace
) -> tuple[bool, str]:
    """Whether a campaign saves the fault as new, and the words for what it did."""
    corpus = shutil.copytree(ROOT / "corpus", folder / "corpus")
    old = {entry.id for entry in Corpus(corpus).read()[0]}
    with tempfile.TemporaryDirectory() as copy:
        python, started = plant(fault, Path(copy)), time.monotonic()
        with _campaign(fault, python, folder, arguments) as campaign:
            entries = _new_entries(campaign, corpus, old)
            saved = next((entry for entry in entries if _needs_the_fault(entry, runner)), None)
            seconds = time.monotonic() - started
    if campaign.returncode not in (0, 1):
        last = (folder / "log.txt").read_text(errors="replace").strip().rpartition("\n")[2]
        return False, f"MISSED, since the campaign ended with {campaign.returncode}: {last}"
    results = json.loads((folder / "results.json").read_text())
    outcome = f"saved as new, {saved.id}," if saved else "MISSED"
    words = f"{outcome} after {seconds:.0f} s and {results['cases']} cases"
    return bool(saved), words + _elsewhere(results, fault.backend, saved)


def _elsewhere(results: dict[str, Any], backend: str, saved: Entry | None) -> str:
    """What became of the campaign's other failures."""
    others = [new for new in results["findings"] if not saved or new["id"] != saved.id]
    counts = results["backends"][backend]
    parts = [
        *(f"{known['hits']} under {known['id']}" for known in results["known"]),
        *(
            f"{new['hits']} under the {'new' if new['shrunk'] else 'unshrunk'} {new['id']}"
            for new in others
        ),
        *(f"{counts[key]} {key}" for key in ("unconfirmed", "unexamined") if counts[key]),
    ]
    return f" ({', '.join(parts)})" * bool(parts)


def plant_each_fault(arguments: argparse.Namespace) -> bool:
    faults = read_faults()
    if unknown := sorted(set(arguments.fault or ()) - set(faults)):
        sys.exit(f"{FAULTS.name} has no fault {', '.join(unknown)}")
    names = [n for n in arguments.fault or faults if faults[n].backend in arguments.backend]
    if not names:
        sys.exit("no fault meets both --backend and --fault")
    for name in names:
        patched_text(faults[name])  # one that no longer fits its DSL ends the run at its start
    saved = 0
    with Runner() as runner:
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                is_saved, words = _examine(faults[name], Path(folder), runner, arguments)
                if arguments.keep:
                    shutil.rmtree(arguments.keep / name, ignore_errors=True)
                    shutil.copytree(folder, arguments.keep / name)
            saved += is_saved
            print(f"{name}: {words}", flush=True)
    print(f"{saved} of {len(names)} planted faults were saved as new")
    return saved == len(names)
