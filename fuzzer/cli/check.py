"""`check`: is this kernel right in every configuration, and if not, whose fault is it?"""

import contextlib
from argparse import Namespace
from collections.abc import Iterator

from fuzzer.backends.platform import Mode
from fuzzer.cli.budget import DEFAULT_BUDGET_S, start_clock
from fuzzer.cli.corpus import open_corpus
from fuzzer.cli.terminal import complain, say, warn, write_json
from fuzzer.execution import toolchains
from fuzzer.files import write_text
from fuzzer.findings import Entry
from fuzzer.kernels import file, report
from fuzzer.kernels.check import Check, started
from fuzzer.kernels.evidence import Subject
from fuzzer.kernels.heat_map import heat_map
from fuzzer.kernels.targets import choices
from fuzzer.reports.junit import write_junit


def run(arguments: Namespace) -> int:
    with opened(arguments) as (check, ledger):
        say(report.heading(check))
        check.complete(arguments.seed or 0, ledger)
    for line in report.lines(check):
        say(line)
    write_json(arguments.json, report.as_json(check))
    if arguments.junit:
        write_junit(arguments.junit, "tile-fuzzer check", list(report.junit_rows(check)))
    if arguments.html:
        write_text(arguments.html, heat_map(check))
    if problem := report.problem(check):
        complain(problem)
    return 1 if check.failures else 2 if problem else 0


@contextlib.contextmanager
def opened(arguments: Namespace) -> Iterator[tuple[Check, list[Entry]]]:
    """A check that is ready to run, and the known bugs of its backend."""
    kernel = file.read(arguments.file, arguments.backend)
    toolchain, other = map(toolchains.resolve, (arguments.toolchain, arguments.against))
    mode = Mode(arguments.mode) if arguments.mode else None
    targets = list(choices(kernel.backend, toolchain, mode, arguments.arch or ()))
    ledger, _ = open_corpus(arguments).read(backends=[kernel.backend])
    deadline = start_clock(arguments.budget or DEFAULT_BUDGET_S)
    subject = Subject(kernel, other=other)
    with started(subject, targets, arguments.jobs, deadline, warn) as check:
        yield check, ledger
