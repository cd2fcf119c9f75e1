"""The bug form in Triton's issue tracker, and how to learn what a report for it tells."""

BUG_FORM = """\
# {title}

### Describe the bug

{what_happens}

**Expected.** {expected}

{reproducer}

**Actual.**

{actual}

{context}

### Environment details

{versions}
"""

# The wheel brings two releases of ptxas, and takes one by the architecture.
TOOLKIT = """
from triton import knobs

toolkit = " and ".join(
    dict.fromkeys(tool.version for tool in (knobs.nvidia.ptxas, knobs.nvidia.ptxas_blackwell))
)
"""
