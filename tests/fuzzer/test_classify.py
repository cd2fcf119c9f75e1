"""The logs are those of real failures, abridged."""

from pathlib import Path

import pytest

from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.classify import classify, normalise
from fuzzer.verdicts import Kind, Verdict

LOGS = Path(__file__).with_name("logs")


@pytest.mark.parametrize(
    ("log", "status", "kind", "words"),
    [
        ("cutile-loop-split", 1, Kind.INTERNAL_ERROR, "in loop_split.py:_find_splittable_loops"),
        ("cutile-bytecode", 1, Kind.INTERNAL_ERROR, "KeyError: '_' in _ir2bytecode.py:get_value"),
        ("cutile-abort", 1, Kind.INTERNAL_ERROR, "vector::_M_range_check"),
        ("cutile-segfault", 1, Kind.CRASH, "Return code -11"),
        ("warp-nvrtc", 1, Kind.INTERNAL_ERROR, 'overloaded function "wp::tile_map"'),
        ("warp-segfault", -11, Kind.CRASH, "SIGSEGV in invoke_cpu_blocks"),
        ("warp-launch", 1, Kind.CRASH, "unspecified launch failure"),
        ("cute-verifier", 1, Kind.INTERNAL_ERROR, "unsupported reduction type"),
        ("cute-verifier-4.6", 1, Kind.INTERNAL_ERROR, "unsupported reduction type"),
        ("cute-verifier-4.3", 1, Kind.INTERNAL_ERROR, "unsupported reduction type"),
        ("warp-static-assert", 1, Kind.INTERNAL_ERROR, "only supported for non-owning tiles"),
        ("warp-unaligned", 1, Kind.REJECTED, "aligned=True requires dense shared layout"),
        ("warp-in-helper", 1, Kind.REJECTED, "existing symbol _ (wp.ref[int32])"),
        ("cutile-warning", 1, Kind.INTERNAL_ERROR, "Return code 5 failed to compile Tile IR"),
        ("cute-static-tiler", 1, Kind.REJECTED, "must be Static"),
        ("cute-shared-memory", 1, Kind.REJECTED, "exceeds the accessible capacity"),
        ("cute-host-symbol", 1, Kind.ENVIRONMENT, "runtime library"),
        ("cute-device-math", 1, Kind.REJECTED, "cannot be converted to LLVM IR math.tan"),
        ("cute-no-driver", 1, Kind.ENVIRONMENT, "CudaDriverDependencyError"),
        ("triton-ptxas", 1, Kind.INTERNAL_ERROR, "ptxas Modifier '.evict_last' cannot be"),
        ("triton-registers", 1, Kind.REJECTED, "Insufficient registers"),
        ("triton-target", 1, Kind.REJECTED, "scatter4' not supported on .target"),
        ("triton-warps", 1, Kind.REJECTED, "num_warps to be a multiple of N"),
        ("triton-invalid-op", 1, Kind.REJECTED, "TMA dtype cannot be greater"),
        ("triton-selection", -6, Kind.INTERNAL_ERROR, "select: AMDGPUISD::BUFFER_ATOMIC_SWAP"),
        ("triton-segfault", 1, Kind.CRASH, "Pipeline failed while executing NVWSInsertAref"),
        ("triton-front-end", 1, Kind.REJECTED, "unsupported tensor index"),
        ("triton-no-compiler", 1, Kind.ENVIRONMENT, "Failed to find C compiler"),
        ("triton-assertion", 1, Kind.INTERNAL_ERROR, "isWarpLocal()' TritonGPUOptimizeThread"),
        ("triton-llvm-error", 1, Kind.INTERNAL_ERROR, "producer commit NVGPUWarpSpecialization"),
        ("triton-unreachable", 1, Kind.INTERNAL_ERROR, "executed at TaskIdPropagation.cpp"),
        ("triton-verifier", 1, Kind.INTERNAL_ERROR, "'tt.splat' op requires the same element"),
        ("triton-intrinsic", 1, Kind.INTERNAL_ERROR, "could not find LLVM intrinsic"),
    ],
)
def test_real_logs(log, status, kind, words):
    rules = BACKENDS[log.partition("-")[0]].log_patterns
    verdict = classify(rules, (LOGS / f"{log}.txt").read_text(), status)
    assert verdict.kind is kind
    assert words in verdict.signature


def test_a_dump_of_ir_does_not_bury_the_cause():
    log = (LOGS / "triton-assertion.txt").read_text()
    detail = classify(BACKENDS["triton"].log_patterns, log, 1).detail
    assert "tt.func" in log
    assert "tt.func" not in detail
    assert detail.index("Assertion") < detail.index("Pipeline failed")


def slip(folder, line, key):
    return (
        "Traceback (most recent call last):\n"
        f'  File "{folder}/passes.py", line {line}, in fold\n'
        f"\x1b[91mKeyError: '{key}'\x1b[0m\n"
    )


def test_paths_lines_names_and_colours_do_not_reach_a_verdict():
    first = classify((), slip("/home/one/env", 10, "t3"), 1)
    assert first.matches(classify((), slip("/opt/two", 99, "$17"), 1))
    assert "home" not in first.detail
    assert "\x1b" not in first.detail


def test_a_slip_that_names_the_kernels_place_is_the_same_in_a_worker_and_a_repro():
    def said(function, place):
        message = f'IndexError: Error while parsing function "{function}" at {place}:'
        return classify((), slip("/env", 1, "").replace("KeyError: ''", message), 1)

    assert said("kernel", "<case_6>:49").matches(said("helper0", "/tmp/a/repro.py:70"))


def test_the_hash_in_a_generated_name_does_not_reach_a_signature():
    assert normalise('identifier "Struct0_1dd86587"') == normalise('identifier "Struct1_7aea2581"')


def test_an_unknown_error_is_never_a_finding():
    log = "Traceback (most recent call last):\nAttributeError: no attribute 'static_iter'\n"
    assert classify((), log, 1).kind is Kind.REJECTED


def test_an_assembler_that_dies_by_another_signal_fails_alike():
    segfault, abort = (Verdict(Kind.CRASH, f"Return code -{n}") for n in (11, 6))
    assert segfault.matches(abort)
    assert not Verdict(Kind.CRASH, "SIGSEGV in f").matches(Verdict(Kind.CRASH, "SIGABRT in f"))


@pytest.mark.parametrize(
    ("other", "is_alike"), [("helper0_7", True), ("adj_helper2_0", False), ("mapped2_0", False)]
)
def test_the_number_of_a_generated_function_does_not_tell_failures_apart(other, is_alike):
    recorded, seen = (f"use of undeclared identifier '{name}'" for name in ("helper2_0", other))
    assert (normalise(recorded) == normalise(seen)) is is_alike
    kind = Kind.INTERNAL_ERROR
    assert Verdict(kind, recorded).matches(Verdict(kind, normalise(seen))) is is_alike
