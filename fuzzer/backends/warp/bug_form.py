"""The bug form in Warp's issue tracker, and how to learn what a report for it tells."""

from fuzzer.backends.backend import GeneratedCode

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

{impact}

### Warp Version

{release}

### System Information

{versions}
"""

TOOLKIT = """
import warp

toolkit = "{}.{}".format(*warp.get_cuda_toolkit_version())
"""

GENERATED = GeneratedCode(
    language="C++",
    source="""
def generated(arch):
    import pathlib, sys, tempfile

    where = {"arch": int(arch.removeprefix("sm_"))} if arch else {"device": "cpu"}
    with tempfile.TemporaryDirectory() as folder:
        wp.compile_aot_module(sys.modules[__name__], module_dir=folder, **where)
        return next(pathlib.Path(folder).glob("*.cu" if arch else "*.cpp")).read_text()
""",
    # Declarations follow from the statements, unless they give a constant its value.
    noise=r"^(#|//|[{}]|[\w:]+(<.*>)?[*&]? (var|adj)_\w+( = (\{\}|nullptr|wp::tile_.*))?[;,)])",
    numbering=r"(?<=var_)\d+|(?<=adj_)\d+|(?<=for_)\d+|(?<=while_)\d+|(?<=_)[0-9a-f]{8}",
)
