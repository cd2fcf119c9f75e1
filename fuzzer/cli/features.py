"""`features`: the names that `--only` and `--without` take."""

import textwrap
from argparse import Namespace

from fuzzer.backends.registry import BACKENDS
from fuzzer.cli.terminal import say
from fuzzer.execution import toolchains
from fuzzer.search.request import every_platform
from fuzzer.search.scope import vocabulary


def run(arguments: Namespace) -> int:
    platforms = every_platform(toolchains.resolve(arguments.toolchain))
    for backend in arguments.backend or BACKENDS:
        groups = vocabulary(platform for platform in platforms if platform.backend == backend)
        say(backend if groups else f"{backend}: not installed")
        for group, names in groups.items():
            line = f"  {group}: {', '.join(names)}"
            say(textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False))
    return 0
