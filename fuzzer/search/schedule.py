"""Which target runs each of a backend's cases."""

from dataclasses import replace

from fuzzer.backends.platform import Mode
from fuzzer.execution.sanitizer import Tool
from fuzzer.execution.target import Target
from fuzzer.verdicts import Kind, Verdict

# Starting under the sanitizer costs about as much as four cases.
_SANITIZE_EVERY = 20
_MAX_FAULTS_IN_A_ROW = 3


class Schedule:
    """The rota of a backend's targets: modes take turns, as do the architectures within each."""

    def __init__(self, targets: list[Target], has_sanitizer: bool) -> None:
        modes = dict.fromkeys(target.mode for target in targets)
        self._turns = [[target for target in targets if target.mode is mode] for mode in modes]
        self._tools = list(Tool) if has_sanitizer else []
        self._faults = dict.fromkeys(Tool, 0)

    def target(self, index: int) -> Target:
        turn, mode = divmod(index, len(self._turns))
        target = self._turns[mode][turn % len(self._turns[mode])]
        round_, place = divmod(turn, _SANITIZE_EVERY)
        if target.mode is Mode.GPU and self._tools and place == _SANITIZE_EVERY // 2:
            return replace(target, tool=self._tools[round_ % len(self._tools)])
        return target

    def gives_up(self, tool: Tool, said: Verdict) -> bool:
        """True once, when a tool has shown that it does not work on this machine."""
        self._faults[tool] = self._faults[tool] + 1 if said.kind is Kind.ENVIRONMENT else 0
        if broken := tool in self._tools and self._faults[tool] >= _MAX_FAULTS_IN_A_ROW:
            self._tools.remove(tool)
        return broken
