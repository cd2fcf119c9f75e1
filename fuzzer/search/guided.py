"""The source with feedback: it draws as the random one does, but where a guide aims."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from fuzzer.backends.registry import family_of
from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.feedback import Feedback, FeedbackFolder
from fuzzer.findings import Finding
from fuzzer.search.draws import Draw, RandomDraws
from fuzzer.search.guide import Guide
from fuzzer.search.sources import Outcome, Turns


class Guides:
    """Each backend's guide, which goes on from what earlier campaigns left in the corpus."""

    def __init__(self, folder: FeedbackFolder, warn: Callable[[str], None]) -> None:
        self._folder, self._warn, self._has_warned = folder, warn, False
        self._guides: dict[str, Guide] = {}

    def __getitem__(self, backend: str) -> Guide:
        if backend not in self._guides:
            try:
                feedback = self._folder.read(backend)
            except DamagedEntry as error:
                self._warn(f"starting afresh in place of the damaged feedback {error}")
                feedback = Feedback()
            self._guides[backend] = Guide(feedback)
        return self._guides[backend]

    def save(self) -> None:
        try:
            for backend, guide in self._guides.items():
                if guide.feedback.cases:
                    self._folder.write(backend, guide.feedback)
        except OSError as error:
            if not self._has_warned:
                self._warn(f"cannot keep the feedback in {self._folder.path}: {error.strerror}")
            self._has_warned = True


@dataclass(frozen=True)
class GuidedDraws(RandomDraws):
    guides: Guides

    def offer(self, turns: Turns) -> Draw | None:
        if not (draw := super().offer(turns)):
            return None
        families = [family for family, _ in self.scope.families(draw.target.platform)]
        rng = random.Random(f"aim/{draw.origin}")
        aim = self.guides[draw.target.name].aim(families, self.scope.without, rng)
        return replace(draw, aim=aim)

    def hear(self, offer: Draw, outcome: Outcome) -> None:
        family = family_of(outcome.case, offer.target.platform)
        aimed = offer.aim.features if offer.aim else frozenset()
        self.guides[offer.target.name].ran(family, aimed, outcome)

    def know(self, finding: Finding, is_new: bool) -> None:
        self.guides[finding.backend].know(finding, is_new)
