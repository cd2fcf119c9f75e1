"""Reads the options that say which corpus a command works on."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from fuzzer.corpus.layout import BASELINE
from fuzzer.corpus.store import Corpus
from fuzzer.options import DEFAULT_CORPUS


def open_corpus(arguments: Namespace, beside: Collection[Path] = ()) -> Corpus:
    """`./corpus` and the baseline, or `--corpus DIR`, to which `--baseline` adds the baseline."""
    if arguments.corpus is None:
        return Corpus(DEFAULT_CORPUS, beside, BASELINE, may_be_absent=True)
    return Corpus(arguments.corpus, beside, BASELINE if arguments.baseline else None)
