"""Odd folders, tight limits, old drivers and old or damaged toolchains are never bugs."""

import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from fuzzer.backends.platform import Mode, Platform
from fuzzer.backends.registry import trial_of
from fuzzer.corpus.replay import Outcome, Replayer, target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import make_target
from fuzzer.search.request import Request
from fuzzer.search.scope import catalogue
from fuzzer.verdicts import UsageError

ROOT = Path(__file__).parents[2]
CORPUS = Corpus(ROOT / "corpus")


@pytest.fixture(scope="module")
def toolchain():
    return toolchains.resolve(None)


@pytest.mark.parametrize("id_", ["internal-error-c4b0b83c", "crash-734a7142"])
def test_odd_folders_do_not_reach_a_verdict(tmp_path, monkeypatch, id_):
    odd = tmp_path / "secret one (it's é), secret"
    odd.mkdir()
    (odd / "env").symlink_to(sys.prefix)
    monkeypatch.setattr(tempfile, "tempdir", str(odd))
    finding = CORPUS.entry(id_).finding
    target = target_of(finding, toolchains.resolve(str(odd / "env/bin/python")))
    if target.versions != finding.toolchain:
        pytest.skip("the failures are those of the recorded release")
    with Runner() as runner:
        verdict = runner.run(target, trial_of(finding.program, target.platform), Deadline())
    assert verdict.signature == finding.verdict.signature
    assert "secret" not in verdict.detail


@pytest.mark.parametrize(
    ("which", "limit", "words"),
    [
        (resource.RLIMIT_FSIZE, 64 << 10, "file size (ulimit -f) is 64 KB"),
        (resource.RLIMIT_AS, 2 << 30, "address space (ulimit -v) is 2097152 KB"),
        (resource.RLIMIT_STACK, 1 << 20, "stack size (ulimit -s) is 1024 KB"),
        (resource.RLIMIT_CPU, 30, "CPU time (ulimit -t) is 30 s"),
    ],
)
def test_a_tight_limit_is_named(toolchain, monkeypatch, which, limit, words):
    real = resource.getrlimit
    monkeypatch.setattr(resource, "getrlimit", lambda at: (limit,) * 2 if at == which else real(at))
    target = make_target("cutile", toolchain, Mode.COMPILE, "sm_90")
    assert words in find_problem(Runner(), target, Deadline())


def test_a_campaign_does_not_start_under_a_tight_limit(tmp_path):
    command = 'ulimit -f 64; exec "$0" -m fuzzer --backend cutile --jobs 1 --cases 1 --corpus "$1"'
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        ["bash", "-c", command, sys.executable, tmp_path / "corpus"],
        cwd=ROOT,
        env=variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "(ulimit -f) is 64 KB" in result.stdout + result.stderr


def test_a_release_that_is_too_old_is_refused_or_skipped(toolchain):
    old = replace(toolchain, packages=(("cuda-tile", "1.2.0"),))
    reason = "cuda-tile 1.2.0 is too old: use 1.3.0 or later"
    with pytest.raises(UsageError, match=reason):
        Request(old).check()
    result = Replayer(Runner(), old).replay(CORPUS.entry("crash-734a7142").finding)
    assert (result.outcome, result.reason, result.broken) == (Outcome.SKIPPED, reason, False)


@pytest.mark.parametrize("damage", ["interpreter", "package", "module"])
def test_a_damaged_toolchain_names_its_folder(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = toolchains.cache_folder() / "cuda-tile-0"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin/python"
    monkeypatch.setattr(toolchains, "_build", lambda _: str(python))
    if damage == "interpreter":
        python.unlink()
        python.touch()
    if damage == "module":
        record = Path(sysconfig.get_path("purelib", "venv", {"base": folder}), "t-1.dist-info")
        record.mkdir()
        (record / "METADATA").write_text("Name: cuda-tile\nVersion: 1.9.0\n")
    try:
        target = make_target("cutile", toolchains.resolve("cuda-tile"), Mode.COMPILE, "sm_90")
        with Runner() as runner:
            problem = find_problem(runner, target, Deadline())
    except UsageError as error:
        problem = str(error)
    assert problem.endswith(f"delete {folder}, which the next run installs again")


CUDA_12 = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int n, int d) { strcpy(name, "A"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int d) { *value = which == 75 ? 9 : 0; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
"""


def test_a_cuda_12_driver_gets_a_remedy(cli, tmp_path):
    """Against a stand-in for the driver."""
    building = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(building, input=CUDA_12, text=True, check=True)
    flags = "--backend", "cutile", "--mode", "gpu", "--jobs", 1, "--corpus", tmp_path / "corpus"
    status, output = cli(*flags, LD_LIBRARY_PATH=str(tmp_path), CUDA_VISIBLE_DEVICES="0")
    assert status == 2
    assert "only CUDA 12.4: install one for CUDA 13 (release 580" in " ".join(output.split())


@pytest.mark.parametrize(("release", "has_them"), [("4.2.1", False), ("4.3.0", True)])
def test_cute_4_2_is_not_asked_for_what_it_lacks(release, has_them):
    groups = catalogue([Platform("cute", Mode.CPU, None, Version(release))]).values()
    names = {name for group in groups for name in group}
    assert {name in names for name in ("let/registers", "split-by-4", "idx2crd")} == {has_them}
