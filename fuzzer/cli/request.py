"""Reads the options that say which cases to run, and where."""

from argparse import Namespace
from collections.abc import Sequence

from fuzzer.backends.platform import Mode
from fuzzer.execution.toolchains import Toolchain
from fuzzer.search.request import Request, every_platform
from fuzzer.search.scope import Scope, vocabulary


def read_request(arguments: Namespace, toolchain: Toolchain, backends: Sequence[str]) -> Request:
    scope = Scope()
    if arguments.only or arguments.without:
        known = vocabulary(every_platform(toolchain))
        scope = Scope.parse(arguments.only or (), arguments.without or (), known)
    mode = Mode(arguments.mode) if arguments.mode else None
    return Request(toolchain, backends, mode, arguments.arch or (), scope)
