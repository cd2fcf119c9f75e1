"""Reads the options that say which cases to run, and where."""

from argparse import Namespace
from collections.abc import Sequence

from fuzzer.backends.backend import Mode
from fuzzer.campaign.startup import Request, every_platform
from fuzzer.execution.toolchains import Toolchain
from fuzzer.families.scope import Scope, catalogue


def read_request(arguments: Namespace, toolchain: Toolchain, backends: Sequence[str]) -> Request:
    """Refuses an impossible one before anything is created."""
    scope = Scope()
    if arguments.only or arguments.without:
        known = catalogue(every_platform(toolchain))
        scope = Scope.parse(arguments.only or (), arguments.without or (), known)
    mode = Mode(arguments.mode) if arguments.mode else None
    request = Request(toolchain, backends, mode, arguments.arch or (), scope)
    _ = request.options
    return request
