"""A backend from another package, installed as its author would."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fuzzer import plugins
from fuzzer.backends.registry import BACKENDS

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = ["pip", "install", "--offline", "--no-build-isolation", "--no-cache"]
    where = ["--python", sys.executable, "--target", folder, ROOT / "examples/toy-backend"]
    subprocess.run([sys.executable, "-m", "uv", *install, *where], check=True)
    return folder


@pytest.fixture(scope="module")
def toy(cli, site):
    return lambda *arguments: cli(*arguments, PYTHONPATH=f"{ROOT}{os.pathsep}{site}")


def test_a_toy_backend_finds_shrinks_saves_and_replays_its_bug(toy, site, tmp_path):
    report = tmp_path / "report.json"
    flags = "--backend", "toy", "--cases", 20, "--seed", 0, "--corpus", tmp_path
    assert toy(*flags, "--json", report)[0] == 1
    (finding,) = json.loads(report.read_text())["findings"]
    entry = Path(finding["path"])
    record = json.loads((entry / "case.json").read_text())
    assert record["program"] == {"family": "sum", "length": 3, "tile": 2}
    assert "# Wrong result from a kernel with `ragged`" in (entry / "issue.md").read_text()
    repro = subprocess.run([sys.executable, entry / "repro.py"], env={"PYTHONPATH": str(site)})
    assert repro.returncode == 1
    assert toy("export", entry.name, "--corpus", tmp_path, "--output", tmp_path / "sums.py")[0] == 0
    test = [sys.executable, "-c", "import sums; sums.test_ragged()"]
    ran = subprocess.run(test, env={"PYTHONPATH": str(site)}, cwd=tmp_path, capture_output=True)
    assert b"Arrays are not equal" in ran.stderr
    status, output = toy("replay", "--corpus", tmp_path)
    assert (status, f"toy/{entry.name}: still fails" in output) == (0, True)
    assert toy(*flags)[0] == 0


def test_the_command_line_lists_it(toy):
    assert "toy" in re.search(r"any of\s+(\S+)", toy("--help")[1])[1].split(",")
    assert "shape: ragged" in toy("features", "--backend", "toy")[1]


def test_a_backend_that_does_not_load_is_named(cli, tmp_path):
    metadata = tmp_path / "broken-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tile_fuzzer.backends]\nbroken = no_such:B\n")
    status, output = cli("doctor", PYTHONPATH=f"{ROOT}{os.pathsep}{tmp_path}")
    assert (status, "cannot load the backend broken from no_such:B" in output) == (2, True)


def test_no_shared_code_names_a_backend():
    quoted = re.compile(rf"""["']({"|".join(BACKENDS)})["']""")
    shared = [
        path
        for package in ("fuzzer", "oracles", "strategies")
        for path in (ROOT / package).rglob("*.py")
        if BACKENDS.keys().isdisjoint(path.relative_to(ROOT).parts)
    ]
    assert len(shared) > 100
    assert [path for path in shared if quoted.search(path.read_text())] == []


def test_help_loads_no_backend():
    code = "import sys; from fuzzer.cli.main import build_parser as b; b(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"numpy", "fuzzer.backends"}.isdisjoint(loaded)


def test_a_checkout_that_is_not_installed_knows_its_version(monkeypatch):
    installed = plugins.metadata.version(plugins.DISTRIBUTION)
    monkeypatch.delattr(plugins.metadata, "version")
    assert plugins.own_version() == installed
