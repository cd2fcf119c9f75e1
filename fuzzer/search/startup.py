"""Proves each backend's strongest mode with the control kernel, on the machines that run it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from fuzzer.backends.registry import BACKENDS
from fuzzer.execution.target import Target
from fuzzer.pools.pool import Pool
from fuzzer.pools.slot import Slot
from fuzzer.search.request import Request
from fuzzer.search.tasks import control
from fuzzer.verdicts import UsageError


class _Proof(NamedTuple):
    targets: list[Target]
    problems: list[str]


def prove(request: Request, pool: Pool, notify: Callable[[str], None]) -> dict[str, list[Target]]:
    """The targets that work, by backend."""
    if pool.toolchain:
        request = replace(request, toolchain=pool.toolchain)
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


def _prove_backend(slot: Slot, request: Request, name: str) -> _Proof:
    proof = _Proof([], [])
    if too_old := request.toolchain.too_old(BACKENDS[name]):
        proof.problems.append(f"{name}: {too_old}")
    for targets in request.options.get(name, ()):
        for target in targets:
            if problem := control(slot, target):
                proof.problems.append(f"{target}: {problem}")
            else:
                proof.targets.append(target)
        if proof.targets:
            break
    return proof
