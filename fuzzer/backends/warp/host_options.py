"""How the odds of Warp's options differ in `cpu` mode."""

from dataclasses import replace

from fuzzer.backends.platform import Mode
from strategies.scalar.validate import Capabilities
from strategies.swarm import Option

# Half of a compile for the CPU goes to LLVM's optimiser, and Warp's bugs lie before it, in the
# generated code and the headers. The other cases keep it, since it shows undefined behaviour.
_UNOPTIMISED, _ODDS = "optimization_level=0", 0.65


def mostly_unoptimised(options: tuple[Option, ...]) -> tuple[Option, ...]:
    return tuple(
        option._replace(quick_odds=_ODDS) if option.values[0] == _UNOPTIMISED else option
        for option in options
    )


def scalar_modes(capabilities: Capabilities) -> dict[Mode, Capabilities]:
    on_cpu = replace(capabilities, options=mostly_unoptimised(capabilities.options))
    return {Mode.GPU: capabilities, Mode.CPU: on_cpu, Mode.COMPILE: capabilities}
