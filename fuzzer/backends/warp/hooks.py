"""The context managers under which a user's Warp kernel is launched. A worker runs this."""

import ast
import contextlib
import functools
import inspect
import itertools
import sys
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

import warp as wp
from warp._src import context

LAUNCH = inspect.signature(wp.launch)
FIRST_LOADS = itertools.count(step=1_000_000)


def around_launches(change: Any) -> Any:
    """Has each launch call `change(launch, is_tiled, arguments by name)` instead."""

    def changed(launch: Any, is_tiled: bool, *given: Any, **named: Any) -> Any:
        return change(launch, is_tiled, LAUNCH.bind(*given, **named).arguments)

    plain = functools.partial(changed, wp.launch, False)
    tiled = functools.partial(changed, wp.launch_tiled, True)
    return mock.patch.multiple(wp, launch=plain, launch_tiled=tiled)


@contextlib.contextmanager
def afresh() -> Iterator[None]:
    """Forgets the configuration and the modules that a kernel file leaves in Warp."""
    wp.init()
    earlier, initialise = set(context.user_modules), context.Module.__init__

    # Warp knows CPU code by its module's name and count of loads. A file always has the same name,
    # so without counts of its own, collecting one import's code would unload that of the next.
    def counted_apart(module: Any, *given: Any, **named: Any) -> None:
        initialise(module, *given, **named)
        module.cpu_exec_id = next(FIRST_LOADS)

    apart = mock.patch.object(context.Module, "__init__", counted_apart)
    try:
        with apart, mock.patch.dict(vars(wp.config)):
            yield
    finally:
        for name in set(context.user_modules) - earlier - set(sys.modules):
            context.user_modules.pop(name).unload()


def on_gpu() -> Any:
    return wp.ScopedDevice("cuda:0")


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Makes the CPU stand for the GPU, with as many threads in a block as the launch asks for."""
    wp.config.enable_cpu_blocks = True
    cpu = wp.get_device("cpu")
    aliases = {"cuda": cpu, "cuda:0": cpu}
    with mock.patch.dict(context.runtime.device_map, aliases), wp.ScopedDevice(cpu):
        yield


@contextlib.contextmanager
def compile_only(arch: str) -> Iterator[Any]:
    """Makes each launch compile for an architecture and run nothing."""

    def build(launch: Any, is_tiled: bool, named: dict[str, Any]) -> None:
        kernel = named["kernel"]
        if kernel.is_generic:
            values = [*named.get("inputs", ()), *named.get("outputs", ())]
            kernel.add_overload(kernel.infer_argument_types(values))
        kernel.module.options["block_dim"] = named.get("block_dim") or 256
        kernel.module.mark_modified()
        with tempfile.TemporaryDirectory() as folder:
            number = int(arch.removeprefix("sm_"))
            wp.compile_aot_module(kernel.module, arch=number, module_dir=folder, use_ptx=False)

    with on_cpu(), around_launches(launches := mock.Mock(side_effect=build)):
        yield launches


@contextlib.contextmanager
def options(**changes: Any) -> Iterator[None]:
    """Builds each kernel's module with these options."""

    def change(launch: Any, is_tiled: bool, named: dict[str, Any]) -> Any:
        module = named["kernel"].module
        if any(module.options.get(name) != value for name, value in changes.items()):
            stack.callback(module.mark_modified)
            stack.enter_context(mock.patch.dict(module.options, changes))
            module.mark_modified()
        return launch(**named)

    with contextlib.ExitStack() as stack, around_launches(change):
        yield


def threads(count: int) -> Any:
    """Gives each block of a tiled launch this many threads."""

    def change(launch: Any, is_tiled: bool, named: dict[str, Any]) -> Any:
        return launch(**named | {"block_dim": count} if is_tiled else named)

    return around_launches(change)


def isolated() -> Any:
    """Runs only the first block, of a kernel whose threads all do the same."""

    def change(launch: Any, is_tiled: bool, named: dict[str, Any]) -> Any:
        rank = len(named["dim"]) if hasattr(named["dim"], "__len__") else 1
        if not is_tiled or indices(named["kernel"]) > rank:
            raise NotImplementedError("each thread has an index of its own, so they may race")
        values = [*named.get("inputs", ()), *named.get("outputs", ())]
        spans = sorted(span(x) for x in values if hasattr(x, "strides") or hasattr(x, "stride"))
        if any(end > start for (_, end), (start, _) in itertools.pairwise(spans)):
            raise NotImplementedError("its array arguments overlap, so its threads may race")
        return launch(**named | {"dim": [1] * rank})

    def indices(kernel: Any) -> int:
        """How many it unpacks from wp.tid(). One past the grid's is that of the thread."""
        nodes = (x for x in ast.walk(kernel.adj.tree) if isinstance(x, ast.Assign))
        targets = (x.targets[0] for x in nodes if ast.unparse(x.value).endswith("tid()"))
        return max((len(getattr(target, "elts", [target])) for target in targets), default=0)

    def span(array: Any) -> tuple[int, int]:
        array = wp.from_torch(array) if hasattr(array, "data_ptr") else array
        address = array.ptr if isinstance(array, wp.array) else array.data.ptr
        last = sum((n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True))
        return address, address + last + 1

    return around_launches(change)
