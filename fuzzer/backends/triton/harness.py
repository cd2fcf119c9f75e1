"""The host code of a Triton repro."""

from fuzzer.backends.harness import Harness


class TritonHarness(Harness):
    fresh_cache = 'os.environ["TRITON_ALWAYS_COMPILE"] = "1"'
    version = "triton.__version__"
    builds_kernels_apart = True
