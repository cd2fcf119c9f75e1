"""Users' kernel files, on CuTe DSL's host code, which compiles in a few hundredths of a second."""

import codecs
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fuzzer.backends.platform import Mode
from fuzzer.execution import toolchains
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.target import make_target
from fuzzer.execution.worker import Worker
from fuzzer.kernels import file, tasks
from fuzzer.kernels.blame import blame
from fuzzer.kernels.builds import describe
from fuzzer.kernels.collection import is_kernel_file, lies_in_a_corpus
from fuzzer.kernels.evidence import Subject, gather
from fuzzer.kernels.reduction import moves, program
from fuzzer.kernels.space import Space
from fuzzer.pools.slot import Slot
from fuzzer.verdicts import Kind, UsageError
from strategies import driver

KERNELS = Path(__file__).with_name("kernels")
EXAMPLES = Path(__file__).parents[2] / "examples" / "kernels"
SCALE = """\
import cutlass
from cutlass import cute
from cutlass.cute.runtime import from_dlpack

PARAMETERS = {"n": [4, 8], "squares": [False, True]}

@cute.jit
def scale(x: cute.Tensor, out: cute.Tensor, SQUARES: cutlass.Constexpr):
    values = x.load()
    if cutlass.const_expr(SQUARES):
        values = values * values
    out.store(values + 1.0)

def arrays(data, *, n, **_):
    return data.exact(n, "float32"), data.output(n, "float32")

def launch(x, out, *, squares, **_):
    scale(from_dlpack(x), from_dlpack(out), squares)

def reference(x, out, *, squares, **_):
    out[...] = x ** (1 + squares) + 1
"""
STORE = "out.store(values + 1.0)"
LAST_STORE = "wp.tile_store(out[row], values)"
SHIFTED = "cute.make_tensor({0}.iterator + 1, {0}.layout)"


@pytest.fixture(scope="module")
def slot():
    slot = Slot(Deadline())
    yield slot
    slot.runner.close()


@pytest.fixture(scope="module")
def target():
    return make_target("cute", toolchains.resolve(None), Mode.CPU, None)


@pytest.fixture
def run(slot, target, tmp_path):
    """`run(text)`: the file, and what its last configuration does."""

    def run(text):
        (tmp_path / "mine.py").write_bytes(text if isinstance(text, bytes) else text.encode())
        kernel = replace(file.read(tmp_path / "mine.py"), name="mine.py")
        space = describe(slot, kernel, target)
        return kernel, tasks.run_point(slot, kernel, space, [target], space.valid[-1])

    return run


def test_a_file_with_a_bom_and_crlf_reads_like_a_clean_one(run):
    kernel, outcome = run(codecs.BOM_UTF8 + SCALE.replace("\n", "\r\n").encode())
    assert (kernel.text, outcome.verdict.kind) == (SCALE, Kind.PASS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cutlass", "numpy", "mine.py: it must import one of cuda.tile, warp, cutlass"),
        ("import cutlass\n", "import absent\n", "mine.py:1: ModuleNotFoundError"),
        ("x.load()", "x.load(", "mine.py:9: SyntaxError"),
        ("def reference", "def expected", "mine.py: a kernel file needs a function `reference`"),
        ("[4, 8]", "4", "mine.py:5: PARAMETERS['n'] must be a list"),
        ("[4, 8]", "range(10**30)", "mine.py:5: PARAMETERS['n'] must be a list of 1 to 10,000"),
        ("x ** (", "y ** (", "mine.py:21: NameError"),
        ("out[...] =", "return", "mine.py:20: `reference` does not write out"),
        ("n, **_", "n", "mine.py:14: `arrays` is given `data` and every parameter"),
        ("from_dlpack(out)", "{}[out.size]", "mine.py:18: KeyError: 8 (at n=8,squares=True)"),
        ("x.load()", "[x][1]", "mine.py:9: IndexError"),
    ],
)
def test_a_bad_file_is_told_its_own_line(run, old, new, message):
    with pytest.raises(UsageError) as raised:
        run(SCALE.replace(old, new))
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("old", "new", "culprit", "reason"),
    [
        (STORE, "out[0] = values[0] + 1.0", "kernel", "it never writes 7 of the 8 elements of out"),
        (STORE, f"{SHIFTED.format('out')}.store(values)", "kernel", "it writes outside an array"),
        ("x.load()", f"{SHIFTED.format('x')}.load()", "kernel", "it reads outside its arrays"),
        (STORE, f"{STORE}; x.store(values)", "kernel", "it writes to an input"),
        ("+ 1.0", "+ 2.0", "unknown", "no build passes"),
        ("data.exact", "data.normal", "unknown", "rounding"),
    ],
)
def test_a_users_mistake_is_not_blamed_on_the_compiler(
    run, slot, monkeypatch, old, new, culprit, reason
):
    monkeypatch.setattr(Worker, "restart", lambda _: None)  # the stray write is of one element
    kernel, outcome = run(SCALE.replace(old, new))
    evidence = gather(slot, Subject(kernel), (1, 1), outcome.build, outcome.verdict)
    verdict = blame(Subject(kernel), evidence, [])
    assert verdict.culprit == culprit
    assert verdict.reasons[0].startswith(reason)


def test_hypothesis_shrinks_a_failure_in_a_huge_space(slot, target, tmp_path):
    unused = ", ".join(f'"p{at}": range(1000)' for at in range(3))
    text = SCALE.replace("[4, 8]", f"range(1, 41), {unused}").replace(
        "out[...] =", "out[...] = (x.size < 7) * ("
    )
    (tmp_path / "mine.py").write_text(text.replace("+ 1\n", "+ 1)\n"))
    kernel = file.read(tmp_path / "mine.py")
    space = describe(slot, kernel, target)
    point, entropy = driver.draw(space.strategy(), "0", lambda point: point[0] > 20)
    verdict = tasks.run_point(slot, kernel, space, [target], point).verdict
    seen = tasks.shrink(slot, kernel, space, [target], {}, entropy, verdict, 600)
    assert (space.valid, space.size) == (None, 80 * 1000**3)
    assert min(x for x, outcome in seen.items() if outcome.verdict.kind.is_failure) == (
        6,
        0,
        0,
        0,
        0,
    )


def test_check_marks_just_the_miscompiled_configurations(cli, buggy, tmp_path):
    (tmp_path / "mine.py").write_text(SCALE.replace("[4, 8]", "[8]"))
    outputs = (part for x in ("json", "junit", "html") for part in (f"--{x}", tmp_path / x))
    status, output = cli("check", tmp_path / "mine.py", "--toolchain", buggy, "--jobs=1", *outputs)
    results = json.loads((tmp_path / "json").read_text())
    assert (status, results["configurations"], results["passed"]) == (1, 2, 1), output
    assert [(x["parameters"], x["kind"], x["blame"]) for x in results["failures"]] == [
        ({"n": 8, "squares": True}, "wrong-result", "compiler")
    ]
    failed = ElementTree.parse(tmp_path / "junit").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["n=8,squares=True"]
    assert (tmp_path / "html").read_text().count('<td data-result="fails"') == 1


@pytest.mark.parametrize(
    ("old", "new", "doubt"),
    [
        ("", "", None),
        (LAST_STORE, "for k in range(2): wp.tile_store(out[row], values, k * width)", None),
        (
            LAST_STORE,
            "for k in range(2): wp.tile_store(out[row], values, k)",
            "it stores in a loop",
        ),
        ("values[pivot] = 0.0", "values[pivot] += 1.0", "it updates an element"),
        ("values[pivot] = 0.0", "values = wp.tile_load(saved[row], width)", "it writes `saved`"),
        ("values[pivot] = 0.0", "pass", "only fewer threads cure it"),
        ("= 0.0", "= wp.untile(doubled)", "it uses `untile`"),
        ("values[pivot] = 0.0", "wp.tile_matmul(values, doubled, values)", "the result of a"),
        ("values[pivot] = 0.0", "if row: y = 1.0\n        values[pivot] = y", "it may read `y`"),
    ],
)
def test_a_warp_kernel_that_may_race_by_itself_leaves_a_doubt(old, new, doubt):
    kernel = file.read(KERNELS / "clear_pivot.py")
    kernel = replace(kernel, text=kernel.text.replace(old, new))
    doubts = Subject(kernel).doubts(["threads in lockstep"])
    assert doubts[0].startswith(doubt) if doubt else not doubts


TWO_IMPORTS = """
import runpy, warp as wp
from fuzzer.backends.warp import hooks

handles = set()
for _ in range(2):
    with hooks.afresh():
        kernel = runpy.run_path("mine.py", run_name="mine")["kernel"]
        wp.launch(kernel, 1, device="cpu")
        handles |= {code.handle for code in kernel.module.execs.values()}
assert len(handles) == 2, handles
"""


def test_each_import_has_its_own_handle_for_warps_cpu_code(tmp_path):
    (tmp_path / "mine.py").write_text("import warp as wp\n@wp.kernel\ndef kernel():\n    pass\n")
    variables = {"WARP_CACHE_PATH": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", TWO_IMPORTS]
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)


def test_pytest_collects_kernel_files_but_none_that_lies_in_a_corpus(tmp_path, capsys):
    entry = tmp_path / "corpus" / "cute" / "crash-00000000"
    entry.mkdir(parents=True)
    for path in (tmp_path / "test_mine.py", entry / "test_mine.py", entry.parent / "mine.py"):
        path.write_text(f"{SCALE}raise SystemExit('pytest imported it')\n")
    (entry / "case.json").write_text("{}")
    assert is_kernel_file(entry / "test_mine.py") and lies_in_a_corpus(entry / "test_mine.py")
    options = "-p", "fuzzer.pytest_plugin", "--collect-only", "-q", f"--rootdir={tmp_path}"
    assert pytest.main([*options, "-c", "/dev/null", str(tmp_path)]) == 0
    listed = capsys.readouterr().out.splitlines()
    assert [line for line in listed if "::check" in line] == ["test_mine.py::check"]


def test_the_moves_leave_only_what_a_failure_needs():
    kernel = file.read(KERNELS / "split_product.py")
    space = Space(dict.fromkeys(("tm", "tk", "tn", "dtype"), ()), None, [])
    text = program.pinned(kernel.text, space, (1, 1, 0, 0))
    needs = "@ct.kernel", "ct.load(high", "ct.store(out", "ct.launch(", "matmul,", "data.output"
    for move in moves.STRUCTURAL * 2:
        left = None
        while step := next(
            (x for x in moves.candidates(text, move, left) if all(map(x[1].count, needs))), None
        ):
            left, text = step
    assert program.kernel_statements(text) <= 2
    assert "def matmul(high, out, TM: ct.Constant[int], TK: ct.Constant[int]):" in text
    assert "'tm': [32], 'tk': [256]" in text and "reference" not in text and "cupy" not in text


@pytest.mark.skipif(not find_gpu(), reason="needs a GPU")
@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_passes_on_a_gpu(example):
    assert subprocess.run([sys.executable, "-m", "fuzzer", "check", example]).returncode == 0
