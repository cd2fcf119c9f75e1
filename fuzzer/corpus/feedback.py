"""What campaigns have learnt of where to search, kept in `<corpus>/feedback` for the next one."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from fuzzer.corpus.casefile import DamagedEntry
from fuzzer.corpus.layout import FEEDBACK
from fuzzer.files import replace_bytes

MAX_BYTES = 1 << 20  # of one file. The catalogues bound what a campaign writes, to half of this.

_Amount = Annotated[float, Meta(ge=0, le=1e12)]


class FeatureRecord(Struct, omit_defaults=True):
    seconds: _Amount = 0  # charged to the cases that had it, or that were meant to
    # The rarest features that every case with it had too. None until a case has had it.
    companions: list[str] | None = None


class FamilyRecord(Struct, omit_defaults=True):
    cases: _Amount = 0
    seconds: _Amount = 0
    bugs: _Amount = 0  # the new entries that it gave
    features: dict[str, FeatureRecord] = field(default_factory=dict)


class Feedback(Struct):
    """Of one backend."""

    cases: Annotated[int, Meta(ge=0)] = 0  # ever. The families' figures fade, and this does not.
    families: dict[str, FamilyRecord] = field(default_factory=dict)


class FeedbackFolder:
    def __init__(self, corpus_root: Path) -> None:
        self.path = corpus_root / FEEDBACK

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("*.json"))

    def read(self, name: str) -> Feedback:
        """Raises `DamagedEntry`. Where there is no file, nothing has been learnt."""
        path = self.path / f"{name}.json"
        try:
            if path.stat().st_size > MAX_BYTES:
                raise DamagedEntry(f"{path}: it is over {MAX_BYTES >> 20} MB")
            return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Feedback)
        except FileNotFoundError:
            return Feedback()
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            raise DamagedEntry(f"{path}: {error}") from None

    def write(self, name: str, feedback: Feedback) -> None:
        if not self.path.is_dir():
            self.path.mkdir(exist_ok=True)
            # People commit a corpus, and these files change with every run.
            replace_bytes(self.path / ".gitignore", b"*\n")
        replace_bytes(self.path / f"{name}.json", msgspec.json.encode(feedback))

    def take_from(self, other: "FeedbackFolder") -> list[DamagedEntry]:
        """Takes each file that rests on more cases. A sum would count a shared past twice."""
        damaged = []
        for name in other.names():
            try:
                if (theirs := other.read(name)).cases > self.read(name).cases:
                    self.write(name, theirs)
            except DamagedEntry as error:
                damaged.append(error)
        return damaged
