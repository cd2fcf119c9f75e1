"""The bug form in cuTile's issue tracker, and how to learn what a report for it tells."""

BUG_FORM = """\
# [BUG]: {title}

### Version

{release}

### CUDA Toolkit Version

{toolkit}

### Which installation method(s) does this occur on?

{installation}

### Describe the bug.

{what_happens}

**Expected.** {expected}

### Minimum reproducible example

{reproducer}

### Relevant log output

{actual}

### Full env printout

{versions}

### Other/Misc.

{context}
"""

# It takes tileiras from a package or from an installed toolkit, and only this function says which.
TOOLKIT = """
import re
from cuda.tile._compile import _get_compiler_version_string

toolkit = re.search(r"V([0-9.]+)", _get_compiler_version_string())[1]
"""
