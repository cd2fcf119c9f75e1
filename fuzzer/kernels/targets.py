"""Where a kernel file runs: the modes and architectures that meet the user's options."""

from collections.abc import Iterator, Sequence

from fuzzer.backends.backend import USUAL_ARCHS
from fuzzer.backends.platform import Mode
from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.gpu import find_gpu
from fuzzer.execution.target import Target, make_target
from fuzzer.execution.toolchains import Toolchain
from fuzzer.search.request import Request


def choices(
    backend: str, toolchain: Toolchain, mode: Mode | None, archs: Sequence[str]
) -> Iterator[list[Target]]:
    """Each set of targets that could serve, strongest first."""

    def target(mode: Mode, arch: str | None = None) -> Target:
        return make_target(backend, toolchain, mode, arch)

    def strongest(arch: str) -> Target:
        running = (target(mode, arch) for mode in (Mode.GPU, Mode.RETARGET))
        usable = (each for each in running if each.arch == arch and not each.obstacle())
        return next(usable, target(Mode.COMPILE, arch))

    gpu = find_gpu()
    usual = gpu.arch if gpu else USUAL_ARCHS[0]
    if mode or archs:
        archs = archs or [usual] * (mode is Mode.COMPILE)
        named = Request(toolchain, [backend], mode, archs).options[backend][0]
        yield named if mode else list(map(strongest, archs))
        return
    modes = [each for each in (Mode.GPU, Mode.CPU) if each in BACKENDS[backend].modes]
    yield from ([target(each)] for each in modes if not target(each).obstacle())
    for arch in dict.fromkeys((usual, *USUAL_ARCHS[:2])):  # an old release may lack the first
        yield Request(toolchain, [backend], Mode.COMPILE, [arch]).options[backend][0]
