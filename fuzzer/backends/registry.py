"""The backends by name."""

from fuzzer.backends.cute.backend import CUTE
from fuzzer.backends.cutile.backend import CUTILE
from fuzzer.backends.warp.backend import WARP

BACKENDS = {backend.name: backend for backend in (CUTILE, WARP, CUTE)}
