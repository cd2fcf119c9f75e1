"""Which features a backend's cases had, and which they never reached."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from strategies.swarm import Catalogue

_NAMED = 12  # of those never reached, in one line of the summary


@dataclass
class Coverage:
    catalogue: Catalogue
    cases: Counter[str] = field(default_factory=Counter)  # by feature

    def as_json(self) -> dict[str, dict[str, int]]:
        groups = self.catalogue.items()
        return {group: {name: self.cases[name] for name in names} for group, names in groups}

    def __str__(self) -> str:
        names = [name for group in self.catalogue.values() for name in group]
        return f"{sum(self.cases[name] > 0 for name in names)} of {len(names)}"

    def lines(self) -> Iterator[str]:
        for group, counts in self.as_json().items():
            missed = [name for name, count in counts.items() if not count]
            line = f"{group}: {len(counts) - len(missed)} of {len(counts)}"
            if missed:
                line += f"; never {', '.join(missed[:_NAMED])}"
            if len(missed) > _NAMED:
                line += f" and {len(missed) - _NAMED} more"
            yield line
