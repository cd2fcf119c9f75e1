"""`doctor`: what this machine can run, and the remedy for what it cannot."""

import platform
from argparse import Namespace

from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.cli.terminal import say
from fuzzer.execution import toolchains
from fuzzer.execution.control import find_problem
from fuzzer.execution.deadline import Deadline
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.runner import Runner
from fuzzer.execution.sanitizer import PROGRAM, find_sanitizer
from fuzzer.execution.target import make_target
from fuzzer.search.request import default_archs
from fuzzer.verdicts import UsageError


def run(arguments: Namespace) -> int:
    toolchain = toolchains.resolve(arguments.toolchain)
    say(f"Python {platform.python_version()}, toolchain {toolchain.python}")
    say(f"GPU: {find_gpu() or 'none'}")
    say(f"{PROGRAM}: {find_sanitizer() or 'not installed; it comes with the CUDA Toolkit'}")
    usable = 0
    for backend in BACKENDS.values():
        versions = [" ".join(pair) for pair in toolchain.versions(backend).items()]
        say(f"\n{backend.name}: {', '.join(versions) or 'not installed'}")
        for mode in (mode for mode in Mode if mode in backend.modes):
            arch, *_ = default_archs(backend.name, mode)
            target = make_target(backend.name, toolchain, mode, arch)
            with Runner() as runner:
                problem = find_problem(runner, target, Deadline())
            usable += not problem
            say(f"  {mode:8} {problem or 'works'}")
    if not usable:
        raise UsageError("no backend works in any mode")
    return 0
