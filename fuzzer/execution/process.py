"""A toolchain's interpreter as a child process, with a scratch folder and a log."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from fuzzer.backends.platform import Mode
from fuzzer.execution.classify import hide_folders
from fuzzer.execution.sanitizer import find_sanitizer
from fuzzer.execution.target import Target
from fuzzer.files import Scratch
from fuzzer.retarget import main as retarget_main
from fuzzer.retarget.main import ARCH_VARIABLE

_PR_SET_PDEATHSIG = 1
_MAX_LOG_BYTES = 1 << 20
_LIBC = ctypes.CDLL(None)


def die_with_parent(signal_number: int = signal.SIGKILL) -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal_number))


def sweep(*folders: Path) -> None:
    """Ends every process whose scratch folder lies in one of these, and removes them."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if set(folders) & set(Path(process.environ().get("TMPDIR", "")).parents):
                process.kill()
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def python_command(target: Target, ptxas_level: int) -> list[str | Path]:
    """The command that runs a script, less the script. The level is for retargeted code."""
    # -P keeps our folders off the module path, since one may have the name of a DSL.
    command: list[str | Path] = [target.toolchain.python, "-P", "-u", "-W", "ignore"]
    if target.mode is Mode.RETARGET:
        hooks = str(target.backend.retarget_hooks)
        package = sys.modules[hooks.partition(".")[0]]
        command += [retarget_main.__file__, str(package.__file__), hooks, str(ptxas_level)]
    return [str(find_sanitizer()), *target.tool.flags, *command] if target.tool else command


class Process:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._folder = Scratch("fuzzer-")
        self.scratch = Path(self._folder.name)
        self._log = (self.scratch / "log").open("a+b", buffering=0)

    def start(self, *command: str | Path, descriptors: Sequence[int] = ()) -> None:
        target, settings = self._target, self._target.backend.environment
        environment = {key: value.format(scratch=self.scratch) for key, value in settings.items()}
        environment[ARCH_VARIABLE] = target.arch or ""
        if target.mode is Mode.COMPILE:
            environment |= target.backend.compile_environment
        if target.tool:
            environment["PATH"] = os.pathsep.join(
                (*os.get_exec_path(), str(Path(str(find_sanitizer())).parent))
            )
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            cwd=self.scratch,
            env={**os.environ, **environment, "TMPDIR": str(self.scratch)},
            pass_fds=descriptors,
            start_new_session=True,  # Ctrl-C must not look like a crash
            preexec_fn=die_with_parent,
        )

    def has_ended(self, timeout: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout)
        return self._child.returncode is not None

    @property
    def status(self) -> int:
        return self._child.wait()

    @property
    def memory(self) -> int:
        """The interpreter's resident memory, in bytes."""
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self._child.pid).memory_info().rss
        return 0

    def take_log(self) -> str:
        """Empties the log, and gives both ends of a long one: the cause may be at either."""
        size, half = self._log.seek(0, os.SEEK_END), _MAX_LOG_BYTES // 2
        self._log.seek(0)
        head = self._log.read(half)
        self._log.seek(max(half, size - half))
        text = (head + self._log.read()).decode(errors="replace")
        self._log.truncate(0)
        ours = Path(__file__).parents[2], self.scratch.parent, Path.home()
        folders = [*self._target.toolchain.folders, *map(str, ours)]
        return hide_folders(text, [*folders, *map(os.path.realpath, folders)])

    def close(self) -> None:
        """Ends the interpreter and any assembler that it started, and removes its files."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self._log.close()
        self._folder.cleanup()
