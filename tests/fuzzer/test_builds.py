"""Development builds and pinned assemblers, as toolchains."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.verdicts import UsageError


def test_a_changed_copy_has_a_version_of_its_own(tmp_path, monkeypatch):
    def version():
        return toolchains.resolve(None).versions(BACKENDS["cutile"])["cuda-tile"]

    release, copy = version(), tmp_path / "cuda" / "tile"
    shutil.copytree(Path(importlib.util.find_spec("cuda.tile").origin).parent, copy)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert version() == release
    builds = []
    for change in ("# one\n", "# another\n"):
        (copy / "_compile.py").write_text(change)
        builds.append(version())
    assert all(build.startswith(f"{release}+dev") for build in builds)

    finding = Corpus(Path(__file__).with_name("format-2")).entry("3b7da327").finding
    for fixed, other in (builds, builds[::-1]):
        marked = replace(finding, fixed_in=fixed)
        expected = [marked.is_expected_on(each) for each in (release, other, fixed, "99")]
        assert expected == [True, True, False, False]


@pytest.mark.parametrize(
    ("spec", "installs"),
    [
        ("warp-lang >=1.18, <1.20", "warp-lang<1.20,>=1.18"),
        ("nvidia-cutlass-dsl==4.9.0", "nvidia-cutlass-dsl[cu13]==4.9.0"),
        ("cuda-tile==1.5.0", "cuda-tile[tileiras]==1.5.0"),
        ("NVIDIA_cuda_tileiras==13.4.59", "cuda-tile nvidia-cuda-tileiras==13.4.59 cuda-toolkit"),
        ("nvidia-cuda-tileiras<13.5,cuda-tile==1.5.0", "cuda-tile==1.5.0 nvidia-cuda-tileiras<"),
    ],
)
def test_a_spec_names_a_dsl_its_assembler_or_both(spec, installs):
    assert " ".join(map(str, toolchains._requirements(spec))).startswith(installs)


@pytest.mark.parametrize("spec", ["warp-lang cuda-tile", "cuda-tile==1.5.0 cuda-tile==1.6.0"])
def test_a_spec_names_one_dsl(spec):
    with pytest.raises(UsageError, match="each once"):
        toolchains.resolve(spec)


def test_a_bug_of_one_build_is_not_expected_with_the_other():
    finding = Corpus(Path(__file__).parents[2] / "corpus").entry("cc836efb").finding
    assert finding.is_expected_with(finding.toolchain)
    assert not finding.is_expected_with(finding.toolchain | {finding.absent_with: finding.version})
