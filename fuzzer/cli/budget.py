"""The clock of a command that saves its work when time runs out."""

import signal

from fuzzer.execution.deadline import Deadline

DEFAULT_BUDGET_S = 600.0

_loading_s = 0.0


def count_loading(seconds: float) -> None:
    """Charges the time that the command took to load to its budget."""
    global _loading_s
    _loading_s = seconds


def start_clock(budget: float | None) -> Deadline:
    """From here on, Ctrl-C and SIGTERM end the budget."""
    deadline = Deadline()
    if budget:
        deadline.expire_in(budget - _loading_s)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: deadline.expire_in(0))
    return deadline
