"""Keeps the results of a corpus's latest campaign, outside the corpus, which people commit."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from fuzzer.execution.toolchains import cache_folder
from fuzzer.findings.corpus import Corpus


def last_campaign(corpus: Corpus) -> Path:
    digest = hashlib.sha256(os.fsencode(corpus.root.resolve())).hexdigest()[:16]
    return cache_folder() / "campaigns" / f"{digest}.json"


def record(corpus: Corpus, results: dict[str, Any]) -> None:
    """Whole or not at all. A cache that cannot be written is no reason to fail a campaign."""
    path = last_campaign(corpus)
    draft = path.with_suffix(f".{os.getpid()}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(json.dumps(results), encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
