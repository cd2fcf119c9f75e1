"""Bad input, and the commands that need no finding."""

import json
import signal
from argparse import ArgumentTypeError

import pytest

from fuzzer import options
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--budget soon", "not a duration"),
        ("--cases 0", "whole number"),
        ("--backend pallas", "not one of"),
        ("--arch hopper", "such as sm_90"),
        ("--mode gpu", "no GPU found"),
        ("--mode retarget --arch sm_121", "no GPU found"),
        ("--backend warp --mode retarget", "Warp has no retarget mode"),
        ("--backend cutile --mode cpu", "cuTile has no cpu mode"),
        ("--backend warp --mode cpu --arch sm_90", "use --mode compile"),
        ("--backend cutile --arch sm_11 --cases 1", "control kernel failed"),
        ("--toolchain /no/such/python", "neither an executable interpreter"),
        ("--toolchain /bin/true", "not a Python interpreter"),
        ("--toolchain requests", "none of cuda-tile"),
        ("--toolchain warp-lang==0.0.0.404", "cannot install warp-lang==0.0.0.404"),
        ("--json missing/out.json", "does not exist"),
        ("--corpus /dev/null/corpus", "cannot write the corpus"),
        ("--seed 1 list", "list does not take --seed"),
        ("--shard 0/2", "counted from 1"),
        ("--shard 1/2", "needs --seed"),
        ("--resume --corpus elsewhere", "no campaign has run"),
        ("--resume --seed 1", "keeps the campaign's own --seed"),
        ("--scheduler nonsense://127.0.0.1:1", "cannot use the Dask scheduler"),
        ("replay --corpus nowhere", "no corpus folder"),
        ("show ffff --corpus .", "no entry 'ffff'"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(cli, arguments, cause):
    status, output = cli(*arguments.split())
    assert status == 2
    assert cause in output


def test_durations():
    texts = ("90", "90s", "1.5m", "2H", "1h30m", "1h 30m")
    assert [*map(options.duration, texts)] == [90, 90, 90, 7200, 5400, 5400]
    for text in ("", "0s", "-1m", "2x", "h", "nan", "1e9"):
        with pytest.raises(ArgumentTypeError):
            options.duration(text)


def test_the_options_name_every_backend_and_mode():
    assert (options.backends("cutile,warp,cute,triton"), tuple(Mode)) == (
        list(BACKENDS),
        options.MODE_NAMES,
    )


def test_the_default_campaign_runs_every_backend_without_a_gpu(cli, tmp_path):
    report = tmp_path / "report.json"
    status, output = cli("--cases", 8, "--seed", 0, "--corpus", tmp_path, "--json", report)
    results = json.loads(report.read_text())
    assert status == bool(results["findings"])
    assert (results["cases"], results["rejected"]) == (8, 0)
    modes = {name: backend["mode"] for name, backend in results["backends"].items()}
    assert modes == {"cutile": "compile", "warp": "cpu", "cute": "cpu", "triton": "compile"}
    assert results["backends"]["cutile"]["values_checked"] == 0
    assert results["backends"]["warp"]["values_checked"] == 2
    assert "2 compiled, not run" in output


def test_ctrl_c_ends_a_campaign_with_its_summary(cli, tmp_path):
    process = cli.start("--backend", "cute", "--budget", "1h", "--jobs", 1, "--corpus", tmp_path)
    next(line for line in process.stdout if "cases/s" in line)
    process.send_signal(signal.SIGINT)
    output = process.communicate()[0]
    assert process.returncode in (0, 1)
    assert "values checked" in output
    assert "Traceback" not in output


def test_a_broken_install_is_no_finding(cli, patched_toolchain, tmp_path):
    broken = patched_toolchain(
        "import os, cutlass.cute\ncutlass.cute.compile = lambda *_: os.abort()"
    )
    arguments = "--backend", "cute", "--mode", "cpu", "--toolchain", broken, "--corpus", tmp_path
    status, output = cli(*arguments)
    assert status == 2
    assert "control kernel failed (SIGABRT" in output
    assert list(tmp_path.iterdir()) == []


def test_doctor_gives_versions_modes_and_remedies(cli):
    status, output = cli("doctor")
    assert status == 0
    assert output.count("works") == 6
    assert output.count("needs an NVIDIA driver") == 6
    assert all(backend.distribution in output for backend in BACKENDS.values())
