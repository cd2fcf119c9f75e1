"""The headings of the bug form in CuTe DSL's issue tracker."""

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

{versions}

**Additional context**

{context}
"""

TOOLKIT = """
from cutlass import CUDA_VERSION

toolkit = f"{CUDA_VERSION.major}.{CUDA_VERSION.minor}"
"""
