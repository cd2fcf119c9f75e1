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
