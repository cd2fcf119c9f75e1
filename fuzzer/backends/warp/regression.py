"""A regression test as Warp's own suite has them: a function, added to a class for each device."""

import json
import re

from fuzzer.backends.platform import Mode
from fuzzer.backends.source import block
from fuzzer.backends.warp.launcher import CPU_BLOCKS

_SET_UP = """\
def setUp(self):
    # A module's hash does not cover Warp's headers, so a cached build would outlive a fix.
    cache = tempfile.TemporaryDirectory()
    self.addCleanup(cache.cleanup)
    self.addCleanup(setattr, wp.config, "kernel_cache_dir", wp.config.kernel_cache_dir)
    wp.config.kernel_cache_dir = cache.name"""


def unittest_module(name: str, mode: Mode, definitions: list[str], body: list[str]) -> list[str]:
    class_name = name.title().replace("_", "")
    # pytest would take a function named `test_` for a test of its own, and find no fixtures.
    function = name.replace("test_", "check_", 1)
    # Either starts Warp, whose banner would fail a test as unexpected output.
    devices = "get_cuda_test_devices()" if mode.on_gpu else '[wp.get_device("cpu")]'
    options = ["devices=devices"]
    options += ["enable_cpu_blocks=True"] * (CPU_BLOCKS in definitions)
    # The suite fails a test that prints, unless it is told not to.
    options += ["check_output=False"] * any("print" in text for text in (*definitions, *body))
    body = [re.sub(r'device="\w+"', "device=device", statement) for statement in body]
    return [
        *(definition for definition in definitions if definition != CPU_BLOCKS),
        block(f"def {function}(test, device)", body),
        f"devices = {devices}",
        block(
            f"class {class_name}(unittest.TestCase)", ["pass" if mode is Mode.COMPILE else _SET_UP]
        ),
        f"add_function_test({', '.join([class_name, json.dumps(name), function, *options])})",
        block('if __name__ == "__main__"', ["unittest.main(verbosity=2)"]),
    ]
