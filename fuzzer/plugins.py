"""Finds the backends' entry points without importing them, which keeps `--help` quick."""

import functools
import tomllib
from importlib import metadata
from pathlib import Path

GROUP = "tile_fuzzer.backends"

_PROJECT = Path(__file__).parents[1] / "pyproject.toml"


@functools.cache
def entry_points() -> dict[str, metadata.EntryPoint]:
    """The entry points by backend: those of every installed package, and a checkout's own.

    A checkout runs without being installed, and then only its project file declares them.
    """
    found = {entry_point.name: entry_point for entry_point in metadata.entry_points(group=GROUP)}
    if _PROJECT.is_file():
        project = tomllib.loads(_PROJECT.read_text(encoding="utf-8")).get("project", {})
        for name, value in project.get("entry-points", {}).get(GROUP, {}).items():
            found[name] = metadata.EntryPoint(name, value, GROUP)
    return found
