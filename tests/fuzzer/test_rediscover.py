import runpy
from pathlib import Path

import pytest
from msgspec.structs import replace

from fuzzer.corpus.store import Corpus, variants_of
from strategies.tile.ir import walk
from strategies.tile.ir.nodes import Call, Let

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "scripts" / "rediscover"))
CORPUS = Corpus(ROOT / "corpus")


def fits(name, finding):
    """Whether the finding passes the row's tests, which is all but the run on a fixed release."""
    bug = SCRIPT["BUGS"][name]._replace(fixed_by=None)
    return finding.backend == bug.backend and SCRIPT["recognises"](bug, finding)


@pytest.mark.parametrize(
    ("name", "id_"),
    [("cutile-python#113", "wrong-result-5c1eeedc"), ("cutlass#2518", "wrong-result-693c4f48")],
)
def test_a_row_fits_its_entry_and_no_other(name, id_):
    entries, _ = CORPUS.read()
    fitting = (e.id for e in entries if any(fits(name, f) for f in (e.finding, *variants_of(e))))
    assert list(fitting) == [id_]


@pytest.mark.parametrize("dims", [(64, 256, 16), (32, 128, 16), (32, 256, 32)])
def test_a_shared_accumulator_of_another_shape_is_another_bug(dims):
    finding = CORPUS.entry("5c1eeedc").finding
    program = replace(finding.program, dims=tuple(zip(("TM", "TK", "TN"), dims, strict=True)))
    assert not fits("cutile-python#113", replace(finding, program=program))


def test_an_advanced_load_counts_only_if_its_rows_are_reduced():
    finding = CORPUS.entry("60bd7f57").finding
    assert not fits("cutile-python#94", finding)
    lets = [s for s in walk.statements(finding.program.body) if isinstance(s, Let)]
    for let, expected in zip(lets[:2], (True, False), strict=True):  # from `out0`, and from `a0`
        body = (*finding.program.body, Let("t9", Call("sum", (let.name,), axis=1)))
        reduced = replace(finding, program=replace(finding.program, body=body))
        assert fits("cutile-python#94", reduced) == expected


def test_a_finding_is_cured_only_where_its_kernel_passes():
    still_open = CORPUS.entry("25910ba4").finding
    assert not SCRIPT["is_cured"](None, still_open)
    assert SCRIPT["is_cured"](None, replace(still_open, program=still_open.control.program))
