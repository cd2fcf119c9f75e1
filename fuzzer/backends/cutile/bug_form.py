"""The headings of the bug form in cuTile's issue tracker."""

BUG_FORM = """\
# [BUG]: {title}

### Version

{versions}

### Describe the bug.

{what_happens}

**Expected.** {expected}

### Minimum reproducible example

{reproducer}

### Relevant log output

{actual}

### Other/Misc.

{context}
"""

# It takes tileiras from a package or from an installed toolkit, and only this function says which.
TOOLKIT = """
import re
from cuda.tile._compile import _get_compiler_version_string

toolkit = re.search(r"V([0-9.]+)", _get_compiler_version_string())[1]
"""
