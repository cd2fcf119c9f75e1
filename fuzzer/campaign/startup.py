"""Proves each backend's strongest mode with the control kernel, on the machines that run it."""

from collections.abc import Callable
from typing import NamedTuple

from fuzzer.backends.registry import BACKENDS
from fuzzer.campaign.lane import Lane
from fuzzer.campaign.pool import Pool
from fuzzer.campaign.request import Request
from fuzzer.execution.target import Target
from fuzzer.verdicts import UsageError


class _Proof(NamedTuple):
    targets: list[Target]
    problems: list[str]


def prove(request: Request, pool: Pool, notify: Callable[[str], None]) -> dict[str, list[Target]]:
    """The targets that work, by backend."""
    request = pool.adapt(request)
    installed = [name for name, dsl in BACKENDS.items() if request.toolchain.versions(dsl)]
    names = request.backends or installed or list(BACKENDS)
    tasks = {name: pool.submit(name, _prove_backend, request, name) for name in names}
    proofs = {name: pool.wait_for(task) for name, task in tasks.items()}
    for problem in (problem for proof in proofs.values() for problem in proof.problems):
        if request.archs:
            raise UsageError(problem)
        notify(f"leaving out {problem}")
    targets = {name: proof.targets for name, proof in proofs.items() if proof.targets}
    broken = [name for name, proof in proofs.items() if proof.problems and not proof.targets]
    if broken and (request.backends or not targets):
        raise UsageError(f"the control kernel failed for {', '.join(broken)}")
    return targets


def _prove_backend(lane: Lane, request: Request, name: str) -> _Proof:
    proof = _Proof([], [])
    for targets in request.options.get(name, ()):
        for target in targets:
            if problem := lane.control(target):
                proof.problems.append(f"{target}: {problem}")
            else:
                proof.targets.append(target)
        if proof.targets:
            break
    return proof
