"""A failure from `cpu` mode is tried as people ship it, and its report says what it ran on."""

import platform
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.corpus.replay import target_of
from fuzzer.corpus.store import Corpus
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.host import describe_host
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target
from fuzzer.findings import Excerpt, OnGpu, Result
from fuzzer.reduce import shipping
from fuzzer.reduce.excerpt import excerpt_of
from fuzzer.reduce.neighbours import _Neighbours
from fuzzer.reports.issue import write_issue

SHIPPED = Corpus(Path(__file__).parents[2] / "corpus")


@pytest.fixture(scope="module")
def runner():
    with Runner() as runner:
        yield runner


def on_the_host(id_):
    finding = SHIPPED.entry(id_).finding
    finding = replace(finding, mode=Mode.CPU, arch=None, other_modes={}, on_gpu=None)
    return target_of(finding, toolchains.resolve(None)), finding


def test_an_error_in_host_code_moves_to_a_device_kernel_only_if_that_has_it_too(runner):
    moved = shipping.without_a_gpu(runner, *on_the_host("14fade71"), Deadline())
    assert (moved.mode, moved.other_modes) == (Mode.COMPILE, {Mode.CPU: Result.FAILS})
    assert "@cute.kernel" in moved.family.emit(moved.program).text
    left = shipping.without_a_gpu(runner, *on_the_host("7cdf242b"), Deadline())
    assert (left.mode, left.other_modes) == (Mode.CPU, {Mode.COMPILE: Result.PASSES})


def test_a_report_has_the_host_and_the_instruction_that_is_wrong(runner):
    target, finding = on_the_host("47e4d0fb")
    finding = replace(finding, mode=Mode.GPU, arch="sm_90")
    excerpt = excerpt_of(runner, target, finding, Deadline())
    host = describe_host(runner, target, Deadline())
    issue = write_issue(replace(finding, host=host, excerpt=excerpt), "pass")
    assert "\n- min.s16 " in issue
    assert f"Python: {platform.python_version()}\nInstalled with: pip" in issue
    assert host.toolkit.startswith(("12.", "13."))


@pytest.mark.parametrize("code", [b.generated for b in BACKENDS.values() if b.generated])
def test_an_excerpt_in_any_backends_language_reads_back(tmp_path, code):
    finding = replace(SHIPPED.entry("47e4d0fb").finding, excerpt=Excerpt(code.language, "- a"))
    entry = Corpus(tmp_path).add(finding)
    assert Corpus(tmp_path).read() == ([entry], [])


def test_a_gpus_form_is_the_one_that_is_filed(tmp_path):
    _, finding = on_the_host("47e4d0fb")
    same = {name: getattr(finding, name) for name in OnGpu.__struct_fields__}
    shown = OnGpu(**same | {"arch": "sm_90", "gpu": "Some GPU"})
    corpus = Corpus(tmp_path)
    entry = corpus.add(replace(finding, on_gpu=shown))
    assert corpus.entry(entry.id) == entry
    assert "@cute.kernel" not in entry.repro.read_text()
    assert "@cute.kernel" in entry.filed_repro.read_text()
    assert entry.filed_repro.read_text() in (entry.path / "issue.md").read_text()
    corpus.update(entry, lambda _: finding)
    assert not entry.filed_repro.exists()


@pytest.mark.skipif(not find_gpu(), reason="needs a GPU")
def test_a_wrong_result_on_the_host_is_shown_on_a_gpu(runner):
    finding = shipping.on_a_gpu(runner, *on_the_host("47e4d0fb"), Deadline())
    assert (finding.mode, finding.as_filed.mode) == (Mode.CPU, Mode.GPU)
    assert finding.as_filed.control == finding.control


def test_a_family_that_cannot_be_retargeted_gets_no_rows_for_other_architectures(runner):
    finding = SHIPPED.entry("80f82509").finding
    target = Target("cutile", toolchains.resolve(None), Mode.GPU, "sm_90")
    table = _Neighbours(runner, target, finding, Deadline())
    table.vary_the_architecture()
    assert (finding.family.name, table.rows) == ("scalar", [])
