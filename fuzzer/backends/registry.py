"""The installed backends, and the family that a case belongs to."""

from typing import Any

from fuzzer import plugins
from fuzzer.backends.backend import Backend
from fuzzer.backends.family import Family
from fuzzer.backends.platform import Platform
from fuzzer.trials import Trial
from fuzzer.verdicts import UsageError
from strategies.case import Case, InvalidCase


def _load(name: str) -> Backend:
    entry_point = plugins.entry_points()[name]
    problem = f"cannot load the backend {name} from {entry_point.value}"
    try:
        backend = entry_point.load()
    except Exception as error:
        raise UsageError(f"{problem}: {error!r}; mend or uninstall its package") from error
    if not (isinstance(backend, Backend) and backend.name == name):
        raise UsageError(f"{problem}: that is not a `Backend` with this name")
    return backend


BACKENDS = {
    backend.name: backend
    for backend in sorted(map(_load, plugins.entry_points()), key=lambda b: (b.order, b.name))
}


def families(platform: Platform) -> list[Family[Any]]:
    return [family(platform) for family in BACKENDS[platform.backend].families]


def family_of(case: Case, platform: Platform) -> Family[Any]:
    for family in BACKENDS[platform.backend].families:
        if type(case) is family.case_type:
            return family(platform)
    raise InvalidCase(f"{platform.backend} has no such cases")


def trial_of(case: Case, platform: Platform, origin: str = "") -> Trial:
    """Raises `InvalidCase` if the reference finds that the case has no single result."""
    return family_of(case, platform).trial(case, origin)
