"""Reads the packages' metadata, and imports no backend, which keeps `--help` quick."""

import functools
import tomllib
from importlib import metadata
from pathlib import Path
from typing import Any

DISTRIBUTION = "tile-fuzzer"
GROUP = "tile_fuzzer.backends"

_PROJECT = Path(__file__).parents[1] / "pyproject.toml"


@functools.cache
def entry_points() -> dict[str, metadata.EntryPoint]:
    """The entry points by backend: those of every installed package, and a checkout's own.

    A checkout runs without being installed, and then only its project file declares them.
    """
    found = {entry_point.name: entry_point for entry_point in metadata.entry_points(group=GROUP)}
    for name, value in _project().get("entry-points", {}).get(GROUP, {}).items():
        found[name] = metadata.EntryPoint(name, value, GROUP)
    return found


def own_version() -> str:
    return _project().get("version") or metadata.version(DISTRIBUTION)


@functools.cache
def _project() -> dict[str, Any]:
    """What a checkout's project file says of it. An installed package has none."""
    text = _PROJECT.read_text(encoding="utf-8") if _PROJECT.is_file() else ""
    project: dict[str, Any] = tomllib.loads(text).get("project", {})
    return project if project.get("name") == DISTRIBUTION else {}
