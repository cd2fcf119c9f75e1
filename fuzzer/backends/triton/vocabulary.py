"""Triton's own words for the features of a case and for its failures."""

from fuzzer.backends.description import Vocabulary

VOCABULARY = Vocabulary(calls=("tl.{}", "libdevice.{}"))
