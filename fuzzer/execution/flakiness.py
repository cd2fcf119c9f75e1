"""How often to repeat a launch, so that a failure that shows only now and then is not lost."""

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import CAREFUL_REPEATS, Runner
from fuzzer.execution.target import Target
from fuzzer.trials import Trial
from fuzzer.verdicts import Kind, Rate, Verdict

# A compiler that corrupts its memory may die in another way each time, so a crash gets more runs.
RUNS_OF_A_CRASH = 5
_MEASURING = (100, 1000)  # the second only if the first shows too few failures
# A candidate gets the launches in which the original failed 10 times, and must fail 3 times. So
# an equally good one is kept 99.7% of the time, and the rate cannot dwindle as the case shrinks.
_EXPECTED, _ENOUGH, _MOST_TO_SHRINK = 10, 3, 2000
_EXPECTED_IN_REPLAY, _REPLAY = 20, (200, 10_000)
# The launches of one process are not independent: a race's rate changes with the process and the
# load. So a failure on a GPU is gone only after several fresh ones, each with more launches.
PROCESSES_TO_CLEAR, LAUNCH_FACTOR_TO_CLEAR = 4, 5


def measure(runner: Runner, target: Target, trial: Trial, deadline: Deadline) -> Verdict:
    """The verdict over enough launches to give a rate, which the search's three do not."""
    for repeats in _MEASURING:
        verdict = runner.run(target, trial, deadline, repeats)
        if verdict.kind is not Kind.PASS and _is_frequent(verdict):
            break
    return verdict


def repeats_to_shrink(rate: Rate | None) -> int:
    return min(rate.repeats_for(_EXPECTED), _MOST_TO_SHRINK) if rate else CAREFUL_REPEATS


def repeats_to_replay(rate: Rate | None) -> int:
    least, most = _REPLAY
    return min(max(rate.repeats_for(_EXPECTED_IN_REPLAY) if rate else 0, least), most)


def holds(original: Verdict, candidate: Verdict) -> bool:
    return candidate.matches(original) and _is_frequent(candidate)


def _is_frequent(verdict: Verdict) -> bool:
    """Whether it failed often enough, allowing for a worker that stopped repeating early."""
    rate = verdict.rate
    return rate is None or rate.failures >= min(_ENOUGH, rate.launches - 1)
