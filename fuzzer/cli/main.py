"""The command line. A command's module is imported only to run it, which keeps `--help` quick."""

import importlib
import os
import sys
import time
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fuzzer import options, plugins
from fuzzer.cli.budget import count_loading
from fuzzer.cli.terminal import complain, guard
from fuzzer.verdicts import UsageError

_SCRIPT = "tile-fuzzer"
_EPILOG = (
    "exit status: 0 nothing new; 1 a new finding, a replay that differs from its record, an"
    " unsafe upgrade or an incomplete fix; 2 bad usage or environment"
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
        "help": f"any of {','.join(plugins.entry_points())} (default: all that the toolchain has)",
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
        "help": "another release, as NAME==VERSION, or an interpreter that has one",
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
    "--shard": {"type": options.shard, "metavar": "I/N", "help": "run one Nth of the cases"},
    "--scheduler": {"metavar": "ADDRESS", "help": "run on this Dask cluster"},
    "--resume": {
        "action": "store_const",
        "const": True,
        "help": "go on with this corpus's latest campaign",
    },
    "--corpus": {
        "type": Path,
        "metavar": "DIR",
        "help": "read this folder alone (default: ./corpus and the baseline)",
    },
    "--baseline": {
        "action": "store_const",
        "const": True,
        "help": "read the known bugs that ship with the fuzzer, as well as --corpus",
    },
    "--coverage": {
        "action": "store_const",
        "const": True,
        "help": "name the features that the run never reached",
    },
    "--json": {"type": options.output_file, "metavar": "FILE", "help": "also write JSON results"},
}
# What only a command takes, after its name.
_OWN: dict[str, dict[str, Any]] = {
    "ids": {"nargs": "*", "metavar": "ID", "help": "default: every entry"},
    "entries": {"nargs": "*", "metavar": "ID"},
    "--all": {"action": "store_true", "help": "every entry that this machine can run"},
    "id": {"metavar": "ID"},
    "sources": {"nargs": "+", "type": Path, "metavar": "DIR", "help": "is only read"},
    "old": {"metavar": "OLD", "help": "a requirement or an interpreter, as for --toolchain"},
    "new": {"metavar": "NEW", "help": "the one to upgrade to"},
    "file": {"type": Path, "metavar": "FILE", "help": "a kernel file, as in docs/your-kernel.md"},
    "--kernel": {"type": Path, "metavar": "FILE", "help": "compare on this kernel file alone"},
    "--against": {"metavar": "REQUIREMENT|PYTHON", "help": "a release to hold failures against"},
    "--at": {"metavar": "NAME=VALUE,...", "help": "default: the first configuration that fails"},
    "--into": {"type": Path, "metavar": "DIR", "help": "default: ./NAME-repro, after the file"},
    "--html": {"type": options.output_file, "metavar": "FILE", "help": "also write a heat map"},
    "--junit": {"type": options.output_file, "metavar": "FILE", "help": "also write JUnit XML"},
    "--status": {"type": options.status, "help": ", ".join(options.STATUS_NAMES)},
    "--kind": {"type": options.kind, "help": ", ".join(options.KIND_NAMES)},
    "--search": {"metavar": "WORDS", "help": "all must be in a title, note, signature or ID"},
    "--upstream": {"type": options.link, "metavar": "URL", "help": "makes a new entry reported"},
    "--fixed-in": {"type": options.release, "metavar": "RELEASE", "help": "makes it fixed"},
    "--note": {"type": options.note, "metavar": "TEXT", "help": "what goes wrong, for its reports"},
    "--valid": {
        "type": options.note,
        "metavar": "WHY",
        "help": "why a refused program is valid, which makes the refusal a finding",
    },
    "--duplicate-of": {"metavar": "ID", "help": "an entry that has the same cause"},
    "--campaign": {"type": Path, "metavar": "JSON", "help": "default: this corpus's latest"},
    "--output": {
        "type": options.output_file,
        "metavar": "FILE",
        "help": "default: report.html for report, and the standard output for export",
    },
}
_KERNEL = "file --mode --arch --toolchain --against --backend --budget --jobs --corpus --json"
_COMMANDS = {
    "check": ("check your own kernel in every configuration", f"{_KERNEL} --seed --junit --html"),
    "reduce": ("cut your failing kernel down to a repro", f"{_KERNEL} --at --into"),
    "replay": (
        "run corpus entries again",
        "ids --corpus --backend --toolchain --jobs --json --junit",
    ),
    "compare": (
        "say whether an upgrade is safe",
        "old new --budget --cases --backend --mode --arch --only --without --seed --jobs --corpus"
        " --json --kernel",
    ),
    "verify": (
        "say whether a build fixes the whole of a bug",
        "id --toolchain --budget --cases --seed --jobs --corpus --json",
    ),
    "bisect": (
        "find the releases that introduced and fixed a bug",
        "entries --all --backend --jobs --corpus --json",
    ),
    "report": ("write the corpus as one HTML page", "--corpus --campaign --output"),
    "merge": ("bring other corpora into this one", "sources --corpus --json"),
    "doctor": ("show versions, the GPU and which modes work", "--toolchain"),
    "features": ("list what --only and --without can name", "--backend --toolchain"),
    "list": ("list the corpus's bugs", "--corpus --backend --kind --status --search"),
    "show": ("print one entry or refusal, and its repro", "id --corpus"),
    "export": ("write an entry as a test for its upstream's suite", "id --corpus --output"),
    "shrink": ("go on shrinking an entry", "id --corpus --toolchain --budget"),
    "mark": (
        "record an entry's status and upstream link",
        "id --status --upstream --fixed-in --note --duplicate-of --valid --corpus",
    ),
}


def _flags(command: str) -> list[str]:
    return _COMMANDS[command][1].replace("--corpus", "--corpus --baseline").split()


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog=_SCRIPT if Path(sys.argv[0]).name == _SCRIPT else "python -m fuzzer",
        description="Fuzzes GPU tile-kernel compilers against NumPy."
        " Without a command, it runs a campaign.",
        epilog=_EPILOG,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"{_SCRIPT} {plugins.own_version()}")
    for flag, settings in _OPTIONS.items():
        parser.add_argument(flag, **settings)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (purpose, _) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for flag in _flags(name):
            # A default would overwrite the same option given before the command.
            command.add_argument(flag, **_OWN.get(flag) or {"default": SUPPRESS, **_OPTIONS[flag]})
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    output, _ = guard("stdout"), guard("stderr")
    status = _run(argv)
    if output and output.fault:
        complain(f"cannot write the standard output: {output.fault.strerror}")
        return 2
    return status


def _run(argv: Sequence[str] | None) -> int:
    started = time.monotonic()
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command:
        for flag in _OPTIONS.keys() - _flags(arguments.command):
            if getattr(arguments, flag.removeprefix("--")) is not None:
                parser.error(f"{arguments.command} does not take {flag}")
    # The slots already use every core, and a pool of BLAS threads in each would only fight them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command = importlib.import_module(f"fuzzer.cli.{arguments.command or 'fuzz'}")
        count_loading(time.monotonic() - started)
        return int(command.run(arguments))
    except UsageError as error:
        complain(str(error))
        return 2
    except OSError as error:
        from fuzzer.cli.errors import describe  # it loads the backends

        complain(describe(error, arguments.corpus or options.DEFAULT_CORPUS))
        return 2
    except KeyboardInterrupt:
        return 130
