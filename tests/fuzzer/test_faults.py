"""Faults of the machine, injected into real campaigns. None may cost a finding or become one."""

import contextlib
import getpass
import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from fuzzer.corpus.store import Corpus

# This seed's first two cases are small, so a shrink is short.
MULTIPLYING = "--backend", "cute", "--only", "tile,mul", "--without", "real", "--seed", 12
SOUND = "--backend", "cute", "--only", "complement", "--without", "swizzle,unsigned", "--seed", 0


def wait_until(condition):
    for _ in range(3000):
        if value := condition():
            return value
        time.sleep(0.05)
    pytest.fail("it never happened")


class Run:
    """A campaign whose processes and temporary files can be told from all others."""

    def __init__(self, cli, folder, *flags, corpus=None):
        self.scratch, self.corpus = folder / "tmp", corpus or folder / "corpus"
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.report = folder / "report.json"
        flags += "--corpus", self.corpus, "--json", self.report
        self.process = cli.start(*flags, TMPDIR=str(self.scratch))

    def processes(self, word=""):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                ours = process.environ().get("TMPDIR", "").startswith(str(self.scratch))
                if ours and word in " ".join(process.cmdline()):
                    found.append(process.pid)
        return found

    def until_line(self, words):
        return next(line for line in self.process.stdout if words in line)

    def until_confirmed(self):
        wait_until(lambda: list(self.corpus.glob(".pending/*.json")))

    def end(self):
        """Once it has left nothing behind: its status, output and JSON."""
        output = self.process.communicate()[0]
        wait_until(lambda: not self.processes())
        assert "Traceback" not in output
        # CuTe DSL makes a folder for the user when a planted toolchain imports it to be inspected.
        assert {path.name for path in self.scratch.iterdir()} <= {getpass.getuser()}
        results = json.loads(self.report.read_text()) if self.report.exists() else None
        return self.process.returncode, output, results

    @property
    def entries(self):
        entries, damaged = Corpus(self.corpus).read()
        assert not damaged
        return entries


@pytest.mark.parametrize("victim", ["worker_main.py", "spawn_main"])
def test_a_killed_worker_or_slot_costs_a_case_at_most(cli, tmp_path, victim):
    run = Run(cli, tmp_path, *SOUND, "--budget", "1h", "--jobs", 1)
    run.until_line("cases/s")
    (killed,) = run.processes(victim)
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: set(run.processes(victim)) - {killed})
    run.process.terminate()
    status, _, results = run.end()
    assert (status, run.entries) == (0, [])
    assert results["backends"]["cute"]["verdicts"]["environment-fault"] <= 1


def test_a_worker_that_hangs_once_is_no_finding(cli, patched_toolchain, tmp_path):
    stalling = patched_toolchain(
        "import itertools, sys, time\n"
        "from cuda.tile import compilation\n"
        "calls, export = itertools.count(), compilation.export_kernel\n"
        "compilation.export_kernel = lambda *a, **k: (\n"
        "    time.sleep(999) if next(calls) == 1 and 'worker' in sys.argv[0] else export(*a, **k))"
    )
    flags = "--backend", "cutile", "--arch", "sm_90", "--seed", 0, "--toolchain", stalling
    run = Run(cli, tmp_path, *flags, "--cases", 1, "--jobs", 1)
    status, _, results = run.end()
    cutile = results["backends"]["cutile"]
    assert (status, run.entries, cutile["verdicts"]["hang"], cutile["unconfirmed"]) == (0, [], 1, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_shrink_saves_the_finding(cli, buggy, tmp_path, number):
    run = Run(cli, tmp_path, *MULTIPLYING, "--toolchain", buggy, "--jobs", 1)
    run.until_confirmed()
    run.process.send_signal(number)
    status, output, results = run.end()
    assert (status, "1 new findings" in output) == (1, True)
    assert [entry.id for entry in run.entries] == [results["findings"][0]["id"]]
    assert not (run.corpus / ".pending").exists()


def test_kill_9_loses_no_confirmed_finding_and_the_campaign_resumes(cli, buggy, tmp_path):
    run = Run(cli, tmp_path, *MULTIPLYING, "--toolchain", buggy, "--jobs", 1, "--cases", 2)
    run.until_confirmed()
    run.process.kill()
    assert (run.end()[0], run.entries) == (-signal.SIGKILL, [])
    resumed = Run(cli, tmp_path, "--resume")
    status, _, results = resumed.end()
    assert (status, results["seed"]) == (1, 12)
    assert 0 < results["cases"] <= 2
    assert any("mul" in entry.finding.features for entry in resumed.entries)
    assert not (run.corpus / ".pending").exists()


def test_a_campaign_outlasts_a_closed_pipe(cli, tmp_path):
    run = Run(cli, tmp_path, *SOUND, "--cases", 1, "--jobs", 1)
    run.process.stdout.close()
    assert (run.process.wait(), json.loads(run.report.read_text())["cases"]) == (0, 1)


def test_two_campaigns_on_one_corpus_save_a_bug_once(cli, buggy, tmp_path):
    flags = *MULTIPLYING, "--toolchain", buggy, "--jobs", 1, "--cases", 1
    runs = [Run(cli, tmp_path / name, *flags, corpus=tmp_path / "corpus") for name in "ab"]
    assert sorted(run.end()[0] for run in runs) == [0, 1]
    assert len(runs[0].entries) == 1


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("a full disk needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_corpus_disk_gives_the_record_in_the_output(cli, buggy, small_disk, tmp_path):
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(1 << 20))
    run = Run(cli, tmp_path, *MULTIPLYING, "--toolchain", buggy, "--jobs", 1, corpus=small_disk)
    status, output, _ = run.end()
    assert (status, run.entries, "could not be saved" in output) == (2, [], True)
    record = next(line for line in output.splitlines() if "No space left" in line)
    assert json.loads(record.partition("case.json: ")[2])["shrunk"]


def test_a_full_temporary_disk_is_no_finding(cli, small_disk, tmp_path):
    status, output = cli(*SOUND, "--corpus", tmp_path / "corpus", TMPDIR=str(small_disk))
    assert (status, "set TMPDIR" in output) == (2, True)
    assert Corpus(tmp_path / "corpus").read() == ([], [])
