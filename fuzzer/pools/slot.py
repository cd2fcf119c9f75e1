"""A slot runs one task at a time, with toolchain workers of its own."""

from hypothesis.configuration import set_hypothesis_home_dir

from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.toolchains import cache_folder


class Slot:
    """The first argument of every task. Any task may be lost, so it keeps nothing but workers."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline, self.runner = deadline, Runner()
        set_hypothesis_home_dir(cache_folder() / "hypothesis")  # by default, the working directory
