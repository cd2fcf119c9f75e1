"""The public `wp.tile_*` functions that no generated kernel calls, and why."""

_SPATIAL = "it queries a BVH or mesh, which a program does not have, and in no specified order"

LEFT_OUT: dict[str, str] = {
    "tile_bvh_query_aabb": _SPATIAL,
    "tile_bvh_query_next": _SPATIAL,
    "tile_bvh_query_ray": _SPATIAL,
    "tile_mesh_query_aabb": _SPATIAL,
    "tile_mesh_query_aabb_next": _SPATIAL,
    "tile_query_valid": _SPATIAL,
    "tile_ldlt": "its factors depend on the pivots that it chooses, which are not specified",
}
