"""The bug form in CuTe DSL's issue tracker, and how to learn what a report for it tells."""

from fuzzer.backends.backend import GeneratedCode

BUG_FORM = """\
# [BUG] {title}

### Which component has the problem?

CuTe DSL

### Bug Report

**Describe the bug**

{what_happens}

{actual}

**Steps/Code to reproduce bug**

{reproducer}

**Expected behavior**

{expected}

**Environment details**

- Environment location: {location}

{versions}

**Additional context**

{context}
"""

TOOLKIT = """
from cutlass import CUDA_VERSION

toolkit = f"{CUDA_VERSION.major}.{CUDA_VERSION.minor}"
"""

GENERATED = GeneratedCode(
    language="PTX",
    source="""
def generated(arch):
    import tempfile, unittest.mock

    if not arch:
        return None
    with tempfile.TemporaryDirectory() as folder:
        original = cute.compile

        def keeping(*arguments, options=""):
            return original(*arguments, options=f"{options} --keep-ptx --dump-dir {folder}")

        with unittest.mock.patch.object(cute, "compile", keeping):
            return build().__ptx__
""",
    noise=r"^(//|\.|[{}()])|kernel_cutlass_\w+[(,]?$",
    numbering=r"(?<=%[a-z])\d+|(?<=%[a-z]{2})\d+|(?<=BB)[\d_]+|kernel_cutlass_\w+(?=_param)",
)
