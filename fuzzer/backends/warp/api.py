"""Warp's public `tile_*` functions, and why no generated kernel calls some of them."""

import ast
import importlib
from pathlib import Path

from fuzzer.backends.backend import ApiArea

_SPATIAL = "it queries a BVH or mesh, which a program does not have, and in no specified order"

_LEFT_OUT = {
    "tile_bvh_query_aabb": _SPATIAL,
    "tile_bvh_query_next": _SPATIAL,
    "tile_bvh_query_ray": _SPATIAL,
    "tile_mesh_query_aabb": _SPATIAL,
    "tile_mesh_query_aabb_next": _SPATIAL,
    "tile_query_valid": _SPATIAL,
    "tile_ldlt": "its factors depend on the pivots that it chooses, which are not specified",
}


def areas() -> list[ApiArea]:
    stubs = Path(str(importlib.import_module("warp").__file__)).with_suffix(".pyi")
    nodes = ast.parse(stubs.read_text(encoding="utf-8")).body
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    functions = sorted(name for name in names if name.startswith("tile_"))
    return [ApiArea("tile functions", "wp", functions, _LEFT_OUT)]
