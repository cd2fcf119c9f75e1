"""The pieces of a module that differ between wgmma and tcgen05."""

from dataclasses import dataclass, field

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.spelling import block, one_stage


@dataclass
class Parts:
    """Lines of source, by where they go."""

    imports: set[str] = field(default_factory=set)
    host: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)  # from the host to the kernel
    setup: list[str] = field(default_factory=list)
    synced: list[str] = field(default_factory=list)  # once the barriers are ready
    tma_loads: list[str] = field(default_factory=list)  # of K tile `step` into `stage`
    thread_loads: list[str] = field(default_factory=list)
    multiply: list[str] = field(default_factory=list)  # K tile `ready`, which is in `stage`
    epilogue: list[str] = field(default_factory=list)

    def shared_tile(self, name: str) -> None:
        layout = f"layout_{name}"
        self.passed.append(layout)
        self.setup.append(
            f"s{name} = smem.allocate_tensor({name.upper()}, {layout}.outer, 1024, {layout}.inner)"
        )

    def tma_load(self, name: str, mode: int, multicast: bool, cluster: str, place: str) -> None:
        """Copies the tiles `g{name}` to `s{name}`, with the CTAs along `mode` of the cluster."""
        self.passed.append(f"tma_{name}")
        among = f"{place}[{mode}], cute.make_layout(cute.size({cluster}, [{mode}]))"
        tiles = (f"cute.group_modes({x}{name}, 0, cute.rank({x}{name}) - 1)" for x in "sg")
        self.setup += [
            f"to_{name}, from_{name} = cpasync.tma_partition(",
            f"    tma_{name}, {among if multicast else '0, cute.make_layout(1)'},",
            f"    {', '.join(tiles)})",
        ]
        mask = f", mcast_mask=mask_{name}" if multicast else ""
        if multicast:
            self.setup.append(
                f"mask_{name} = cpasync.create_tma_multicast_mask({cluster}, {place}, {mode})"
            )
        self.tma_loads.append(
            f"cute.copy(tma_{name}, from_{name}[None, step], to_{name}[None, stage],"
            f" tma_bar_ptr=bar{mask})"
        )

    def tma_store_atoms(self, case: GemmCase, tile: str) -> None:
        """Adds the shared tile and the TMA atoms that write the output.

        `tma-reduce` stores the tile and then adds it once more, since outputs start poisoned.
        """
        self.shared_tile("out")
        arguments = f"out, {one_stage(case, 'layout_out', 2)}, {tile}"
        if case.epilogue == "tma-reduce":
            self.passed.append("tma_add")
            self.host.append(
                "tma_add, _ = cpasync.make_tiled_tma_atom("
                f"cpasync.CopyReduceBulkTensorTileS2GOp(), {arguments})"
            )
        self.passed.append("tma_out")
        self.host.append(
            "tma_out, out = cpasync.make_tiled_tma_atom("
            f"cpasync.CopyBulkTensorTileS2GOp(), {arguments})"
        )


def tma_store(case: GemmCase, source: str, target: str) -> list[str]:
    lines = []
    for atom in ("tma_out", "tma_add")[: 1 + (case.epilogue == "tma-reduce")]:
        lines += [
            f"cute.copy({atom}, {source}, {target})",
            "cute.arch.cp_async_bulk_commit_group()",
            "cute.arch.cp_async_bulk_wait_group(0)",
        ]
    fence = ["cute.arch.fence_view_async_shared()", "cute.arch.sync_threads()"]
    return fence + block("if warp == 0", lines)
