"""The command line. A command's module is imported only to run it, which keeps `--help` quick."""

import importlib
import io
import os
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fuzzer import options
from fuzzer.terminal import complain
from fuzzer.verdicts import UsageError

_EPILOG = (
    "exit status: 0 nothing new; 1 a new finding, or a replay that differs from its record;"
    " 2 bad usage or environment"
)
_OPTIONS: dict[str, dict[str, Any]] = {
    "--budget": {
        "type": options.duration,
        "metavar": "TIME",
        "help": "such as 90s or 2h, shrinking included (default: 10m, or none with --cases)",
    },
    "--cases": {"type": options.count(10**9), "metavar": "N", "help": "stop after N cases in all"},
    "--backend": {
        "type": options.backends,
        "metavar": "LIST",
        "help": "any of cutile,warp,cute (default: all that the toolchain has)",
    },
    "--mode": {
        "type": str.lower,
        "choices": options.MODE_NAMES,
        "help": "default: the strongest that each backend has on this machine",
    },
    "--arch": {
        "type": options.archs,
        "metavar": "LIST",
        "help": "what to build for, such as sm_90,sm_121; without --mode retarget, only compiled",
    },
    "--toolchain": {
        "metavar": "REQUIREMENT|PYTHON",
        "help": "another release, such as warp-lang==1.19.0, or an interpreter that has one",
    },
    "--only": {
        "type": options.features,
        "metavar": "LIST",
        "help": "draw only cases with these features: mma,f16,bf16 is an mma and either dtype",
    },
    "--without": {
        "type": options.features,
        "metavar": "LIST",
        "help": "draw no case with any of these features",
    },
    "--seed": {"type": int, "metavar": "N", "help": "default: random"},
    "--jobs": {"type": options.count(1024), "metavar": "N", "help": "default: one for each core"},
    "--corpus": {"type": Path, "metavar": "DIR", "help": "default: ./corpus"},
    "--json": {"type": options.output_file, "metavar": "FILE", "help": "also write JSON results"},
}
_COMMANDS = {
    "replay": ("run corpus entries again", "--corpus --toolchain --json"),
    "doctor": ("show versions, the GPU and which modes work", "--toolchain"),
    "features": ("list what --only and --without can name", "--backend --toolchain"),
    "list": ("list the corpus", "--corpus"),
    "show": ("print one entry and its repro", "--corpus"),
    "shrink": ("go on shrinking an entry", "--corpus --toolchain --budget"),
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="python -m fuzzer",
        description="Fuzzes the cuTile, Warp and CuTe DSL compilers against NumPy."
        " Without a command, it runs a campaign.",
        epilog=_EPILOG,
        allow_abbrev=False,
    )
    for flag, settings in _OPTIONS.items():
        parser.add_argument(flag, **settings)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (purpose, flags) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == "replay":
            command.add_argument("ids", nargs="*", metavar="ID", help="default: every entry")
        elif name in ("show", "shrink"):
            command.add_argument("id", metavar="ID")
        for flag in flags.split():
            # A default here would overwrite the same option given before the command.
            command.add_argument(flag, default=SUPPRESS, **_OPTIONS[flag])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a compiler's text may not fit the locale
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command:
        for flag in _OPTIONS.keys() - _COMMANDS[arguments.command][1].split():
            if getattr(arguments, flag.removeprefix("--")) is not None:
                parser.error(f"{arguments.command} does not take {flag}")
    arguments.corpus = arguments.corpus or Path("corpus")
    # The lanes already use every core, and a pool of BLAS threads in each would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command = importlib.import_module(f"fuzzer.commands.{arguments.command or 'fuzz'}")
        return int(command.run(arguments))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UsageError, OSError) as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
