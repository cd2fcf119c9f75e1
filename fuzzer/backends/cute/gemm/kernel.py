"""The kernel around the parts: barriers, and a loop that loads `AHEAD` K tiles early.

All threads meet after each K tile. That is slow, but it leaves no race to take for a bug.
"""

from fuzzer.backends.cute.gemm.case import GemmCase
from fuzzer.backends.cute.gemm.parts import Parts
from fuzzer.backends.cute.gemm.spelling import block, is_clustered, meet

# A miscompiled load would otherwise spin for ever on a GPU that others share. A try
# takes 4 us on an H100, so this gives up after a second.
BOUNDED_WAIT = """\
@cute.jit
def wait(bar, phase):
    tries = cutlass.Int32(0)
    while tries < 1 << 18:
        tries += 1
        if cute.arch.mbarrier_try_wait(bar, phase):
            tries = cutlass.Int32(1 << 18)"""

_LOOPS = {
    "static": "range({})",
    "run-time": "range({})",
    "unroll-2": "cutlass.range({}, unroll=2)",
    "unrolled": "cutlass.range_constexpr({})",
}


def kernel_body(case: GemmCase, parts: Parts, tensors: list[str], runs: bool) -> list[str]:
    lines = [
        "tid = cute.arch.thread_idx()[0]",
        "warp = cute.arch.make_warp_uniform(cute.arch.warp_idx())",
        "bx, by, bz = cute.arch.block_idx()",
    ]
    if is_clustered(case) or case.scales:
        lines += [
            "rank = cute.arch.make_warp_uniform(cute.arch.block_idx_in_cluster())",
            "place = cluster.get_flat_coord(rank)",
        ]
    if case.batches:
        lines += [f"{name} = {name}[None, None, bz]" for name in tensors]
    lines += ["smem = SmemAllocator()", *parts.setup, *_barriers(case, parts), *parts.synced]
    return [*lines, *_loop(case, parts, runs), *parts.epilogue]


def _stage_bytes(case: GemmCase) -> int:
    """The bytes that arrive on a stage's barrier. The leader of a pair counts for both."""
    total = sum(operand.bytes for operand in case.operands if operand.loader == "tma")
    if case.scales:
        m, n, k = case.cta_tile
        total += (m + n) * k // int(case.scales.partition("x")[2])
    return total * case.ctas


def _barriers(case: GemmCase, parts: Parts) -> list[str]:
    if not parts.tma_loads:
        return []
    lines, fresh = (
        [f"bars = smem.allocate_array(cutlass.Int64, {'2 * ' * case.pipeline}STAGES)"],
        [],
    )
    if case.pipeline:
        lines += _pipeline(case)
    else:
        init = "cute.arch.mbarrier_init(bars + i, 1)"
        fresh += block("for i in cutlass.range_constexpr(STAGES)", [init])
    if case.unit == "tcgen05":
        lines.append("summed = smem.allocate_array(cutlass.Int64, 1)")
        fresh.append("cute.arch.mbarrier_init(summed, 1)")
    if fresh:
        lines += [*block("if tid == 0", fresh), "cute.arch.mbarrier_init_fence()", *meet(case)]
    return lines


def _pipeline(case: GemmCase) -> list[str]:
    wgmma = case.unit == "wgmma"
    readers = (sum(case.cluster) - 1) * (case.threads // 32 if wgmma else 1)
    return [
        f"ring = pipeline.PipelineTma{'Async' if wgmma else 'Umma'}.create(",
        f"    barrier_storage=bars, num_stages=STAGES, tx_count={_stage_bytes(case)},"
        " cta_layout_vmnk=cluster,",
        "    producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),",
        f"    consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, {readers}))",
        "writing = pipeline.make_pipeline_state(pipeline.PipelineUserType.Producer, STAGES)",
        "reading = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, STAGES)",
    ]


def _loop(case: GemmCase, parts: Parts, runs: bool) -> list[str]:
    trips = "trips" if case.has_trip_count else case.k_tiles
    leader = "if bx % 2 == 0" if case.ctas == 2 else None
    is_async = "cp-async" in (case.a_loader, case.b_loader)
    load, use = ["stage = step % STAGES", *parts.thread_loads], ["stage = ready % STAGES"]
    done = meet(case)
    if case.pipeline:
        acquire, wait = ["ring.producer_acquire(writing)"], "ring.consumer_wait(reading)"
        if runs:
            acquire = [
                "wait(ring.sync_object_empty.get_barrier(writing.index), writing.phase)",
                "ring.producer_acquire(writing, cutlass.Boolean(True))",
            ]
            wait = "wait(ring.sync_object_full.get_barrier(reading.index), reading.phase)"
        acquire.append("bar = ring.producer_get_barrier(writing)")
        load += [*block("if warp == 0", acquire + parts.tma_loads), "writing.advance()"]
        use += block(leader, [wait])
        done = ["ring.consumer_release(reading)"] * (case.unit == "wgmma")
        done += ["reading.advance()", *meet(case)]
    elif parts.tma_loads:
        expect = f"cute.arch.mbarrier_arrive_and_expect_tx(bar, {_stage_bytes(case)})"
        announce = block(leader, block("with cute.arch.elect_one()", [expect]))
        load += block("if warp == 0", ["bar = bars + stage", *announce, *parts.tma_loads])
        wait = "wait" if runs else "cute.arch.mbarrier_wait"
        use += block(leader, [f"{wait}(bars + stage, ready // STAGES % 2)"])
    if is_async:
        use.append("cute.arch.cp_async_wait_group(AHEAD)")
    if parts.thread_loads:
        use += ["cute.arch.fence_view_async_shared()", "cute.arch.sync_threads()"]
    condition = "if cutlass.const_expr({})" if case.loop == "unrolled" else "if {}"
    body = [
        *block(condition.format(f"step < {trips}"), load),
        *["cute.arch.cp_async_commit_group()"] * is_async,
        "ready = step - AHEAD",
        *block(condition.format("ready >= 0"), [*use, *parts.multiply, *done]),
    ]
    return block(f"for step in {_LOOPS[case.loop].format(f'{trips} + AHEAD')}", body)
