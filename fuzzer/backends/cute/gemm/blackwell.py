"""The tcgen05 kernel, built with `blackwell_helpers`. It is compiled and never run."""

from fuzzer.backends.cute.gemm import spelling
from fuzzer.backends.cute.gemm.case import GemmCase, Operand
from fuzzer.backends.cute.gemm.parts import Parts, tma_store
from fuzzer.backends.cute.gemm.spelling import Release, block, layout_enum, major_mode

# All of tensor memory is allocated. The accumulator has the first 256 columns.
_COLUMNS, _A_COLUMN, _SCALE_COLUMNS = 512, 256, {"a": 256, "b": 320}


def blackwell(case: GemmCase, release: Release) -> Parts:
    parts = Parts({"from cutlass.utils import blackwell_helpers as helpers"})
    parts.host += _tiled_mma(case, release, "mma", cta_group(case.ctas), case.tile[:2])
    parts.setup.append(f"mine = mma.get_slice({'bx % 2' if case.ctas == 2 else 0})")
    for operand in case.operands:
        _load(parts, case, operand)
    pair = f"is_two_cta={case.ctas == 2}"
    parts.setup += [
        "slot = smem.allocate_array(cutlass.Int32, 1)",
        *block("if warp == 0", [f"cute.arch.alloc_tmem({_COLUMNS}, slot, {pair})"]),
    ]
    parts.synced += [
        "tmem = cute.arch.retrieve_tmem_ptr(cutlass.Float32, 16, slot)",
        "acc = mma.make_fragment_C(mma.partition_shape_C(TILE[:2]))",
        f"acc = {_in_tmem(0, 'ACC', 'acc.layout')}",
    ]
    _multiply(parts, case, release)
    _epilogue(parts, case)
    release_tmem = [
        f"cute.arch.relinquish_tmem_alloc_permit({pair})",
        f"cute.arch.dealloc_tmem(tmem, {_COLUMNS}, {pair})",
    ]
    parts.epilogue += [*spelling.meet(case), *block("if warp == 0", release_tmem)]
    return parts


def cta_group(ctas: int) -> str:
    return f"tcgen05.CtaGroup.{'TWO' if ctas == 2 else 'ONE'}"


def _in_tmem(column: int, dtype: str, layout: str) -> str:
    start = f"tmem + {column}" if column else "tmem"
    return f"cute.make_tensor(cute.recast_ptr({start}, dtype={dtype}), {layout})"


def _tiled_mma(
    case: GemmCase, release: Release, name: str, group: str, shape: tuple[int, int]
) -> list[str]:
    factors = "A" if release < (4, 5) else "A, B"
    majors = f"{major_mode(case.a_major)}, {major_mode(case.b_major)}"
    helper, kind = ("blockscaled_", "SCALE, BLOCK") if case.scales else ("", "ACC")
    source = ", tcgen05.OperandSource.TMEM" * (case.a_source == "tmem")
    return [
        f"{name} = helpers.make_{helper}trivial_tiled_mma(",
        f"    {factors}, {majors}, {kind}, {group}, {shape}{source})",
    ]


def _load(parts: Parts, case: GemmCase, operand: Operand) -> None:
    x, upper = operand.name, operand.name.upper()
    if operand.swizzle:
        shape = f"(*mma.partition_shape_{upper}({_tile(case, x)}), STAGES)"
        order = (1, 2, 3) if operand.major == "k" else (2, 1, 3)
        parts.host += [
            f"layout_{x} = tcgen05.tile_to_mma_shape(",
            f"    {spelling.smem_atom(case, operand)},",
            f"    {shape}, order={order})",
        ]
    else:
        parts.host.append(f"layout_{x} = helpers.make_smem_layout_{x}(mma, TILE, {upper}, STAGES)")
    parts.host += [
        f"tma_{x}, {x} = cute.nvgpu.make_tiled_tma_atom_{upper}(",
        f"    helpers.cluster_shape_to_tma_atom_{upper}(CLUSTER, mma.thr_id), {x},",
        f"    {spelling.one_stage(case, f'layout_{x}', 3)}, TILE, mma, cluster.shape)",
    ]
    parts.shared_tile(x)
    parts.setup.append(f"g{x} = mine.partition_{upper}({_k_tiles(case, x, x)})")
    parts.tma_load(x, 2 if x == "a" else 1, operand.is_multicast, "cluster", "place")


def _tile(case: GemmCase, x: str) -> tuple[int, int]:
    return case.tile[x == "b"], case.tile[2]


def _row(case: GemmCase) -> str:
    return "bx // 2" if case.ctas == 2 else "bx"


def _k_tiles(case: GemmCase, x: str, tensor: str) -> str:
    return (
        f"cute.local_tile({tensor}, {_tile(case, x)}, ({_row(case) if x == 'a' else 'by'}, None))"
    )


def _multiply(parts: Parts, case: GemmCase, release: Release) -> None:
    parts.synced.append("fb = mma.make_fragment_B(sb)")
    a = "fa[None, None, k, stage]"
    if case.a_source == "tmem":
        a = "fa[None, None, k]"
        _a_through_tmem(parts, case)
    else:
        parts.synced.append("fa = mma.make_fragment_A(sa)")
    issue, steps = [], ["mma.set(tcgen05.Field.ACCUMULATE, ready + k > 0)"]
    if case.scales:
        issue = _scales(parts, case, release)
        steps += [
            f"mma.set(tcgen05.Field.SF{x.upper()}, tsf{x}[None, None, k].iterator)" for x in "ab"
        ]
    steps.append(f"cute.gemm(mma, acc, {a}, fb[None, None, k, stage], acc)")
    issue += block(f"for k in cutlass.range_constexpr({case.k_steps})", steps)
    if case.pipeline:
        issue.append("ring.consumer_release(reading)")
    mask = "cutlass.Int16(3 << rank)" if case.ctas == 2 else None
    commit = f"tcgen05.commit(summed, {mask}, {cta_group(case.ctas)})"
    issue += block("with cute.arch.elect_one()", [commit])
    parts.multiply += block("if warp == 0" + " and bx % 2 == 0" * (case.ctas == 2), issue)
    parts.multiply.append("cute.arch.mbarrier_wait(summed, ready % 2)")


def _a_through_tmem(parts: Parts, case: GemmCase) -> None:
    parts.synced += [
        f"fa = mma.make_fragment_A(mma.partition_shape_A({_tile(case, 'a')}))",
        f"fa = {_in_tmem(_A_COLUMN, 'A', 'fa.layout')}",
        "put = cute.make_copy_atom(tcgen05.St32x32bOp(tcgen05.Repetition.x8), A)",
        "put = tcgen05.make_tmem_copy(put, fa[None, None, 0])",
        "unput, put_to = put.get_slice(tid).partition_S(sa), put.get_slice(tid).partition_D(fa)",
        "held = cute.make_rmem_tensor(unput.shape[:-1], A)",
    ]
    parts.multiply += [
        *(spelling.meet(case) if case.ctas == 2 else []),  # only the leader has waited
        "cute.autovec_copy(unput[None, None, None, None, stage], held)",
        "cute.copy(put, held, put_to)",
        "cute.arch.fence_view_async_tmem_store()",
        *spelling.meet(case),
    ]


def _scales(parts: Parts, case: GemmCase, release: Release) -> list[str]:
    """Loads the scale factors. Returns the lines that move one stage of them to tensor memory."""
    parts.imports.add("from cutlass.utils import blockscaled_layout as scales")
    # Each CTA of a pair needs all of B's scales, so they are split as if it were alone.
    parts.host += _tiled_mma(case, release, "lone", cta_group(1), case.cta_tile[:2])
    parts.host.append("flat = cute.tiled_divide(cute.make_layout(CLUSTER), (1,))")
    parts.passed += ["lone", "flat"]
    parts.setup.append("flat_place = flat.get_flat_coord(rank)")
    a, b = case.operands
    moves = []
    for x, op, tile, mma, cluster, place, multicast in (
        ("a", "A", "TILE", "mma", "cluster", "place", a.is_multicast),
        ("b", "SFB", case.cta_tile, "lone", "flat", "flat_place", b.sharers * case.ctas > 1),
    ):
        sf, upper = f"sf{x}", x.upper()
        stage = spelling.one_stage(case, f"layout_{sf}", 3)
        parts.host += [
            f"layout_{sf} = scales.make_smem_layout_{sf}(mma, TILE, BLOCK, STAGES)",
            f"tma_{sf}, {sf} = cute.nvgpu.make_tiled_tma_atom_{upper}(",
            f"    helpers.cluster_shape_to_tma_atom_{op}(CLUSTER, mma.thr_id), {sf},",
            f"    {stage}, {tile}, {mma}, {cluster}.shape, internal_type=cutlass.Int16)",
        ]
        parts.passed.append(f"layout_{sf}")
        owner = "mine" if x == "a" else "lone.get_slice(0)"
        parts.setup += [
            f"s{sf} = smem.allocate_tensor(SCALE, layout_{sf}, 128)",
            f"g{sf} = {owner}.partition_{upper}({_k_tiles(case, x, sf)})",
        ]
        parts.tma_load(sf, 2 if x == "a" else 1, multicast, cluster, place)
        parts.setup.append(
            f"to_{sf}, from_{sf} = cute.filter_zeros(to_{sf}), cute.filter_zeros(from_{sf})"
        )
        layout = f"scales.make_tmem_layout_{sf}(mma, TILE, BLOCK, {stage})"
        atom = f"cute.make_copy_atom(tcgen05.Cp4x32x128bOp({cta_group(case.ctas)}), SCALE)"
        parts.synced += [
            f"t{sf} = {_in_tmem(_SCALE_COLUMNS[x], 'SCALE', layout)}",
            f"move_{sf} = tcgen05.make_s2t_copy({atom}, cute.filter_zeros(t{sf}))",
            f"unmoved_{sf} = tcgen05.get_s2t_smem_desc_tensor(",
            f"    move_{sf}, move_{sf}.get_slice(0).partition_S(cute.filter_zeros(s{sf})))",
            f"moved_{sf} = move_{sf}.get_slice(0).partition_D(cute.filter_zeros(t{sf}))",
        ]
        moves.append(
            f"cute.copy(move_{sf}, unmoved_{sf}[None, None, None, None, stage], moved_{sf})"
        )
    return moves


def _epilogue(parts: Parts, case: GemmCase) -> None:
    major, pair, tile = layout_enum(case.out_major), case.ctas == 2, case.cta_tile
    parts.host.append(f"piece = helpers.compute_epilogue_tile_shape({tile}, {pair}, {major}, OUT)")
    parts.passed.append("piece")
    parts.epilogue += [
        f"gout = mine.partition_C(cute.local_tile(out, TILE[:2], ({_row(case)}, by)))",
        "gout = cute.flat_divide(gout[(None, None), 0, 0], piece)[None, None, 0, None]",
        "sums = cute.flat_divide(acc[(None, None), 0, 0], piece)[None, None, 0, None]",
        f"read = helpers.get_tmem_load_op({tile}, {major}, OUT, ACC, piece, {pair})",
        "read = tcgen05.make_tmem_copy(read, sums[None, None, 0])",
        "unread = read.get_slice(tid).partition_S(sums)",
        "share = read.get_slice(tid).partition_D(gout)",
        "values = cute.make_rmem_tensor(share.shape[:-1], ACC)",
        "result = cute.make_rmem_tensor(share.shape[:-1], OUT)",
    ]
    body = [
        "cute.copy(read, unread[None, None, None, i], values)",
        "cute.arch.fence_view_async_tmem_load()",
        "result.store(values.load().to(OUT))",
    ]
    if case.epilogue == "direct":
        body.append("cute.autovec_copy(result, share[None, None, None, i])")
    else:
        parts.host.append(f"layout_out = helpers.make_smem_layout_epi(OUT, {major}, piece, 1)")
        parts.tma_store_atoms(case, "piece")
        parts.epilogue += [
            f"write = helpers.get_smem_store_op({major}, OUT, ACC, read)",
            "write = cute.make_tiled_copy_D(write, read)",
            "unwritten = write.get_slice(tid).partition_D(sout)[None, None, None, 0]",
            "from_out, to_out = cpasync.tma_partition(",
            "    tma_out, 0, cute.make_layout(1), cute.group_modes(sout, 0, 2),"
            " cute.group_modes(gout, 0, 2))",
        ]
        body += [
            "cute.copy(write, write.retile(result), unwritten)",
            *tma_store(case, "from_out[None, 0]", "to_out[None, i]"),
            "cute.arch.sync_threads()",
        ]
    parts.epilogue += block("for i in range(cute.size(sums, [2]))", body)
