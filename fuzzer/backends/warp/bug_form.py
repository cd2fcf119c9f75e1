"""The headings of the bug form in Warp's issue tracker."""

BUG_FORM = """\
# {title}

### Bug Description

{what_happens}

**Expected.** {expected}

**Actual.**

{actual}

**Reproducer.** {reproducer}

{context}

### Application / Workflow Impact

None is known: the kernel is generated, and comes from no application.

### Warp Version

{release}

### System Information

{versions}
"""

TOOLKIT = """
import warp

toolkit = "{}.{}".format(*warp.get_cuda_toolkit_version())
"""
