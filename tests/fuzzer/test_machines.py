"""One campaign on several slots, shards, GPUs or Dask workers."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.corpus import casefile
from fuzzer.corpus.store import Corpus
from fuzzer.execution.deadline import Deadline, OutOfTime
from fuzzer.pools.local import LocalPool
from fuzzer.search.draws import Cursor

ROOT = Path(__file__).parents[2]
SHRUNK = Path(__file__).with_name("shrunk")
LAYOUTS = "--backend", "cute", "--only", "layout", "--without", "swizzle,unsigned", "--seed", 0


@pytest.fixture(scope="module")
def features(cli, tmp_path_factory):
    """`features(*flags)`: how often each was in a campaign's cases, which tells the cases apart."""

    def run(*flags):
        folder = tmp_path_factory.mktemp("run")
        cli(*LAYOUTS, "--cases", 6, *flags, "--corpus", folder, "--json", folder / "out.json")
        coverage = json.loads((folder / "out.json").read_text())["backends"]["cute"]["coverage"]
        return +Counter({name: n for group in coverage.values() for name, n in group.items()})

    run.alone = run("--jobs", 1)
    assert run.alone["layout"] == 6
    return run


def test_the_cases_do_not_depend_on_slots_or_shards(features):
    assert features("--jobs", 3) == features.alone
    assert features("--shard", "1/2") + features("--shard", "2/2") == features.alone


def test_shards_divide_the_cases_and_each_meets_every_target():
    shards = [list(iter(Cursor(64, (place, 4)).take, None)) for place in (1, 2, 3, 4)]
    assert sorted(index for shard in shards for index in shard) == list(range(64))
    assert all({index % 4 for index in shard} == {0, 1, 2, 3} for shard in shards)


def test_merge_keeps_one_entry_a_bug_and_what_people_wrote(cli, tmp_path):
    def corpus(folder, *names, **changes):
        for name in names:
            Corpus(tmp_path / folder).add(
                replace(casefile.read(SHRUNK / f"{name}.json"), **changes)
            )
        return tmp_path / folder

    first = corpus("a", "integer-maximum", "gathered-row")
    second = corpus("b", "gathered-row", "integer-minimum", "dice-of-a-swizzle")
    third = corpus("c", "get-of-a-swizzle", note="mine")
    for new in (4, 0):
        status, output = cli("merge", first, second, third, "--corpus", tmp_path / "all")
        assert (status, f"{new} new findings" in output) == (0, True)
    entries, _ = Corpus(tmp_path / "all").read()
    assert sorted(entry.finding.note or "" for entry in entries) == ["", "", "", "mine"]
    assert len(list(tmp_path.glob("all/*/*/variants/*.py"))) == 1


DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 3; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int n, int d) { strcpy(name, d == 1 ? "B" : "A"); return 0; }
int cuDeviceGetAttribute(int *value, int which, int d) { *value = which == 75 ? 9 : 0; return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
"""
DEVICES = """
import os, time
from contextlib import closing
from fuzzer.pools.local import LocalPool
from fuzzer.execution.deadline import Deadline

def device(slot):
    time.sleep(1)
    return os.environ["CUDA_VISIBLE_DEVICES"]

if __name__ == "__main__":
    with closing(LocalPool(4, Deadline())) as pool:
        print(*(task.result() for task in [pool.submit("warp", device) for _ in range(4)]))
"""


def test_slots_are_spread_over_the_gpus_of_one_model(tmp_path):
    """Against a stand-in for the driver, which has two cards of model A round one of model B."""
    building = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(building, input=DRIVER, text=True, check=True)
    (tmp_path / "main.py").write_text(DEVICES)
    variables = {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "4,5,7"}
    environment = os.environ | variables | {"PYTHONPATH": str(ROOT)}
    output = subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment)
    assert output.split() == [b"4", b"7", b"4", b"7"]


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, all bound to the loopback address."""
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    variables = {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": "", "TMPDIR": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, env=variables, **settings) as cluster:
        yield cluster


def test_a_cluster_runs_the_same_cases(features, cluster):
    assert features("--scheduler", cluster.scheduler_address) == features.alone


def test_a_task_waits_for_the_only_worker_to_be_replaced(cluster):
    from fuzzer.pools.cluster import Cluster

    def until(condition):
        while not condition():
            deadline.check()
            machines.pools()
            time.sleep(0.1)

    deadline = Deadline()
    deadline.expire_in(120)
    with closing(Cluster(cluster.scheduler_address, None, deadline, print)) as machines:
        until(machines.pools)
        (pool,) = machines.pools()
        cluster.scale(0)
        until(lambda: not pool.size)
        held = pool.submit("cute", bool)
        assert not held.done()
        cluster.scale(1)
        assert pool.wait_for(held) is True
        cluster.scale(0)
        until(lambda: not pool.size)
        late = pool.submit("cute", bool)
        deadline.expire_in(0)
        machines.pools()
        assert isinstance(late.exception(0), OutOfTime)


def test_start_up_does_not_wait_for_a_stalled_slot_past_the_deadline(tmp_path, monkeypatch):
    (tmp_path / "stalling.py").write_text("import time\ndef stall(slot): time.sleep(999)")
    monkeypatch.syspath_prepend(tmp_path)
    deadline = Deadline()
    with closing(LocalPool(1, deadline)) as pool:
        task = pool.submit("cute", __import__("stalling").stall)
        deadline.expire_in(0)
        with pytest.raises(OutOfTime):
            pool.wait_for(task)


def test_a_worker_killed_mid_run_costs_only_its_case(cli, buggy, cluster, tmp_path):
    corpus, report = tmp_path / "corpus", tmp_path / "report.json"
    flags = "--backend=cute", "--only=tile,mul", "--without=real", "--seed=12", "--toolchain", buggy
    flags += "--scheduler", cluster.scheduler_address, "--corpus", corpus, "--json", report
    process = cli.start(*flags, "--cases", 2)
    while process.poll() is None and not list(corpus.glob(".pending/*.json")):
        time.sleep(0.05)
    os.kill(cluster.workers[0].pid, signal.SIGKILL)
    output = process.communicate()[0]
    results = json.loads(report.read_text())
    assert (process.returncode, "lost the worker" in output, results["cases"]) == (1, True, 2)
    assert results["backends"]["cute"]["verdicts"]["environment-fault"] <= 1
    entries = [entry.finding for entry in Corpus(corpus).read()[0]]
    assert [finding.shrunk for finding in entries if finding.features == {"mul"}] == [True]


def test_cores_are_counted_within_a_containers_cpu_quota():
    """In a mount namespace of its own, with a stand-in for the control group's files."""
    setting = "mount -t tmpfs tmpfs /sys/fs/cgroup && echo '100000 100000' >/sys/fs/cgroup/cpu.max"
    inside = ["unshare", "--mount", "sh", "-c"]
    if subprocess.run([*inside, setting], capture_output=True).returncode:
        pytest.skip("a stand-in for the quota needs the right to mount a tmpfs")
    code = "from fuzzer.pools.local import count_cores; print(count_cores())"
    command = [*inside, f'{setting} && "$0" -c "$1"', sys.executable, code]
    assert subprocess.check_output(command, cwd=ROOT) == b"1\n"
