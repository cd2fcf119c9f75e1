"""The wgmma kernel, built with `hopper_helpers`."""

from fuzzer.backends.cute.gemm import spelling
from fuzzer.backends.cute.gemm.case import BITS, GemmCase, Operand
from fuzzer.backends.cute.gemm.parts import Parts, tma_store
from fuzzer.backends.cute.gemm.spelling import block, layout_enum, major_mode


def hopper(case: GemmCase) -> Parts:
    parts = Parts({"from cutlass.utils import hopper_helpers as helpers"})
    in_smem = case.a_source == "smem"
    majors = f"{major_mode(case.a_major if in_smem else 'k')}, {major_mode(case.b_major)}"
    parts.host += [
        "mma = helpers.make_trivial_tiled_mma(",
        f"    A, B, {majors}, ACC, {(*case.warpgroups, 1)}, (64, {case.n})"
        + (")" if in_smem else ", warpgroup.OperandSource.RMEM)"),
    ]
    for operand in case.operands:
        _load(parts, case, operand)
    _multiply(parts, case)
    _epilogue(parts, case)
    return parts


def _load(parts: Parts, case: GemmCase, operand: Operand) -> None:
    x, tile = operand.name, (operand.rows, operand.depth)
    if operand.swizzle:
        order = (0, 1, 2) if operand.major == "k" else (1, 0, 2)
        atom = spelling.smem_atom(case, operand)
        layout = f"cute.tile_to_shape({atom}, {(*tile, case.stages)}, {order})"
    else:
        major = layout_enum(operand.major)
        layout = f"helpers.make_smem_layout_{x}({major}, TILE, {x.upper()}, STAGES)"
    parts.host.append(f"layout_{x} = {layout}")
    parts.shared_tile(x)
    parts.setup.append(f"g{x} = {_k_tiles(operand, x)}")
    if operand.loader != "tma":
        _tiled_copy(parts, case, operand)
        return
    op = f"cpasync.CopyBulkTensorTileG2S{'Multicast' * operand.is_multicast}Op()"
    stage = spelling.one_stage(case, f"layout_{x}", 2)
    parts.host += [
        f"tma_{x}, {x} = cpasync.make_tiled_tma_atom(",
        f"    {op}, {x}, {stage}, {tile}, {operand.sharers})",
    ]
    parts.tma_load(x, 2 if x == "a" else 1, operand.is_multicast, "cluster", "place")


def _k_tiles(operand: Operand, tensor: str) -> str:
    row = "bx" if operand.name == "a" else "by"
    return f"cute.local_tile({tensor}, {(operand.rows, operand.depth)}, ({row}, None))"


def _tiled_copy(parts: Parts, case: GemmCase, operand: Operand) -> None:
    x, (down, across) = operand.name, case.copy_threads(operand)
    vector = case.copy_bits // BITS[operand.dtype]
    if operand.major == "k":
        threads, values = f"{(down, across)}, stride=({across}, 1)", (1, vector)
    else:
        threads, values = f"{(across, down)}", (vector, 1)
    op = "cute.nvgpu.CopyUniversalOp()" if operand.loader == "tiled-copy" else "cpasync.CopyG2SOp()"
    parts.setup += [
        f"copy_{x} = cute.make_tiled_copy_tv(",
        f"    cute.make_copy_atom({op}, {x.upper()}, num_bits_per_copy={case.copy_bits}),",
        f"    cute.make_layout({threads}), cute.make_layout({values}))",
        f"from_{x} = copy_{x}.get_slice(tid).partition_S(g{x})",
        f"to_{x} = copy_{x}.get_slice(tid).partition_D(s{x})",
    ]
    source, target = f"from_{x}[None, None, None, step]", f"to_{x}[None, None, None, stage]"
    active = f"if tid < {down * across}" if down * across < case.threads else None
    if not (case.trim[x == "b"] or case.trim[2]):
        parts.thread_loads += block(active, [f"cute.copy(copy_{x}, {source}, {target})"])
        return
    coordinates = _k_tiles(operand, f"cute.make_identity_tensor({x}.shape)")
    parts.setup += [
        f"at_{x} = copy_{x}.get_slice(tid).partition_S({coordinates})",
        f"inside_{x} = cute.make_rmem_tensor((1, *at_{x}.shape[1:3]), cutlass.Boolean)",
        f"zero_{x} = cute.make_rmem_tensor(at_{x}.shape[:3], {x.upper()})",
        f"zero_{x}.fill(0)",
    ]
    # What a false predicate leaves in its target is not documented, so that is cleared first.
    parts.thread_loads += [
        *block(active, [f"cute.autovec_copy(zero_{x}, {target})"]),
        "cute.arch.sync_threads()",
        *_predicate(f"inside_{x}", f"at_{x}[0, None, None, step]", x),
        *block(active, [f"cute.copy(copy_{x}, {source}, {target}, pred=inside_{x})"]),
    ]


def _predicate(name: str, coordinates: str, tensor: str) -> list[str]:
    test = f"{name}[i] = cute.elem_less({coordinates}[i], {tensor}.shape)"
    return block(f"for i in cutlass.range_constexpr(cute.size({name}))", [test])


def _multiply(parts: Parts, case: GemmCase) -> None:
    parts.setup += [
        "mine = mma.get_slice(tid)",
        "group = mma.get_slice(cute.arch.make_warp_uniform(tid // 128) * 128)",
        "fb = mma.make_fragment_B(group.partition_B(sb))",
        "acc = cute.make_rmem_tensor(mma.partition_shape_C(TILE[:2]), ACC)",
    ]
    if case.a_source == "smem":
        parts.setup.append("fa = mma.make_fragment_A(group.partition_A(sa))")
    else:
        parts.setup.append("fa = mma.make_fragment_A(mma.partition_shape_A((TILE[0], TILE[2])))")
    if case.a_source == "registers":
        parts.multiply.append(
            "cute.autovec_copy(mine.partition_A(sa)[None, None, None, stage], fa)"
        )
    elif case.a_source == "ldmatrix":
        op = f"cute.nvgpu.warp.LdMatrix8x8x16bOp({case.a_major == 'mn'}, 4)"
        parts.setup += [
            f"read = cute.make_tiled_copy_A(cute.make_copy_atom({op}, A), mma)",
            "unread = read.get_slice(tid).partition_S(sa)",
        ]
        parts.multiply.append("cute.copy(read, unread[None, None, None, stage], read.retile(fa))")
    a = "fa[None, None, k, stage]" if case.a_source == "smem" else "fa[None, None, k]"
    steps = [f"cute.gemm(mma, acc, {a}, fb[None, None, k, stage], acc)"]
    if case.accumulate_flag:
        steps.insert(0, "mma.set(warpgroup.Field.ACCUMULATE, ready + k > 0)")
    else:
        parts.setup += ["acc.fill(0)", "mma.set(warpgroup.Field.ACCUMULATE, True)"]
    parts.multiply += [
        "warpgroup.fence()",
        *block(f"for k in cutlass.range_constexpr({case.k_steps})", steps),
        "warpgroup.commit_group()",
        f"warpgroup.wait_group({int(case.in_flight)})",
    ]
    if case.in_flight:
        parts.epilogue.append("warpgroup.wait_group(0)")


def _epilogue(parts: Parts, case: GemmCase) -> None:
    parts.epilogue.append("gout = cute.local_tile(out, TILE[:2], (bx, by))")
    result = "acc"
    if case.out:
        result = "result"
        parts.epilogue += [
            "result = cute.make_rmem_tensor(acc.shape, OUT)",
            "result.store(acc.load().to(OUT))",
        ]
    if case.epilogue != "direct":
        _store_by_tma(parts, case, result)
    elif any(case.trim[:2]):
        coordinates = "cute.local_tile(cute.make_identity_tensor(out.shape), TILE[:2], (bx, by))"
        parts.epilogue += [
            f"at = mine.partition_C({coordinates})",
            "inside = cute.make_rmem_tensor(acc.shape, cutlass.Boolean)",
            *_predicate("inside", "at", "out"),
            f"cute.basic_copy_if(inside, {result}, mine.partition_C(gout))",
        ]
    else:
        parts.epilogue.append(f"cute.autovec_copy({result}, mine.partition_C(gout))")


def _store_by_tma(parts: Parts, case: GemmCase, result: str) -> None:
    major = layout_enum(case.out_major)
    parts.host.append(f"layout_out = helpers.make_smem_layout_epi(OUT, {major}, TILE[:2], 1)")
    parts.tma_store_atoms(case, "TILE[:2]")
    parts.epilogue += [
        f"write = cute.make_tiled_copy_C(helpers.get_smem_store_op({major}, OUT, ACC), mma)",
        f"cute.copy(write, write.retile({result}),"
        " write.get_slice(tid).partition_D(sout)[None, None, None, 0])",
        "from_out, to_out = cpasync.tma_partition(",
        "    tma_out, 0, cute.make_layout(1), cute.group_modes(sout, 0, 2),"
        " cute.group_modes(gout, 0, 2))",
        *tma_store(case, "from_out[None, 0]", "to_out"),
    ]
