"""How the odds of Warp's options differ in `cpu` mode."""

from strategies.swarm import Option

# Half of a compile for the CPU goes to LLVM's optimiser, and Warp's bugs lie before it, in the
# generated code and the headers. The other cases keep it, since it shows undefined behaviour.
_UNOPTIMISED, _ODDS = "optimization_level=0", 0.65


def mostly_unoptimised(options: tuple[Option, ...]) -> tuple[Option, ...]:
    return tuple(
        option._replace(quick_odds=_ODDS) if option.values[0] == _UNOPTIMISED else option
        for option in options
    )
