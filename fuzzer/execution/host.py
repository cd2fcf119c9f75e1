"""What a bug form asks about the machine, as the toolchain's own interpreter sees it."""

from typing import Annotated, Literal

import msgspec

from fuzzer.execution.ask import ask
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.runner import Runner
from fuzzer.execution.target import Target

_Text = Annotated[str, msgspec.Meta(max_length=200)]

# It runs in a worker, which has imported the DSL already.
_QUESTIONS = """
import contextlib, ctypes, importlib.metadata, json, os, platform

def answers():
    system = f"{{platform.system()}} {{platform.machine()}}"
    with contextlib.suppress(OSError):
        system = f"{{platform.freedesktop_os_release()['PRETTY_NAME']}}, {{system}}"
    found = {{}}
    with contextlib.suppress(Exception):  # an older release may have no way to say
        exec({toolkit!r}, found)
    driver = ctypes.create_string_buffer(80)
    with contextlib.suppress(OSError):
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
        if not nvml.nvmlInit_v2():
            nvml.nvmlSystemGetDriverVersion(driver, len(driver))
            nvml.nvmlShutdown()
    origin = importlib.metadata.distribution({distribution!r}).read_text("direct_url.json")
    return json.dumps({{
        "os": system,
        "python": platform.python_version(),
        "toolkit": found.get("toolkit"),
        "driver": driver.value.decode() or None,
        "installation": "source" if origin and ".whl" not in origin else "pip",
        "container": "KUBERNETES_SERVICE_HOST" in os.environ
        or any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))),
    }})
"""


class Host(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    os: _Text
    python: _Text
    toolkit: _Text | None  # the version of CUDA that the DSL builds with
    driver: _Text | None
    installation: Literal["pip", "source"]
    container: bool  # False also for a container that leaves no sign


def describe_host(runner: Runner, target: Target, deadline: Deadline) -> Host | None:
    backend = target.backend
    source = _QUESTIONS.format(toolkit=backend.toolkit or "", distribution=backend.distribution)
    answer = ask(runner, target, source, "answers()", deadline)
    return msgspec.json.decode(answer, type=Host) if answer else None
