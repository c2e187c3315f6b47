"""Carrying a revocation, or its reinstatement, to one run."""

from collections.abc import Iterable

from claimseal.lineage.sources import result_source
from claimseal.records.canonical import digest_of
from claimseal.records.control import Revocation, Target
from claimseal.records.outputs import RevocationEvent
from claimseal.records.reasons import ResultReason, ResultStatus
from claimseal.runs import results, sealing
from claimseal.runs.active_revocations import (
    current_candidates,
    is_signed_by,
    standing,
    touched_claims,
    touched_in_seal,
)
from claimseal.runs.effects import Stream
from claimseal.runs.promotion import REGISTRAR
from claimseal.runs.rows import Derived, Phase, Revoked, Sealed, Seen, Version
from claimseal.runs.step import MachineStep

_REFUSED = "refused "


def revoke(step: MachineStep, revocation_id: str, target: Target, *, again: bool = False) -> tuple[bool, int]:
    """Returns whether the run was touched, and how many derived revocations it wrote.

    With `again`, the revocation was carried here before, and touches only what the run's seals still take as live.
    """
    if step.run.phase is Phase.UNOPENED:
        return False, 0
    latest = step.run.result_version
    touched = _touched_versions(step, target)
    derived = derive(step, revocation_id, touched)
    is_touched = latest in touched or _signed_last_seal(step, target)
    if not is_touched and not (
        _touches_current_seal(step, target) if again else _changes_current_set(step, revocation_id, target)
    ):
        return False, derived

    _advance_epoch(step, target)
    if latest in touched:
        results.withdraw(step, ResultReason.REVOCATION)
        event = RevocationEvent(step.run_id, revocation_id, latest, touched[latest])
        step.emit_record(results.route(step, Stream.REVOCATIONS), event)
    sealing.reseal(step)
    return True, derived


def reinstate(step: MachineStep, revocation_id: str, target: Target) -> bool:
    if step.run.phase is Phase.UNOPENED or not _changes_current_set(step, revocation_id, target):
        return False
    _advance_epoch(step, target)
    sealing.reseal(step)
    return True


def derive(step: MachineStep, revocation_id: str, versions: Iterable[int]) -> int:
    """Revoke these versions as sources, each once. That also ends a chain of results that cite each other."""
    cause = step.partition_row(Revoked, revocation_id)
    root = (cause and cause.root) or revocation_id
    new = [
        version
        for version in versions
        if not (_is_revoked(step, version) or step.table.get(step.run_id, Derived, f"{version} {root}"))
    ]
    for version in new:
        record = derived_revocation(revocation_id, step.run_id, version)
        if step.legacy:
            step.put(f"{version} {root}", Derived())
        else:
            step.put(str(version), Derived(record.revocation_id))
        step.emit_control(record)
    return len(new)


def _is_revoked(step: MachineStep, version: int) -> bool:
    """Whether its derived revocation stands, or is still on its way through control."""
    derived = step.table.get(step.run_id, Derived, str(version))
    if derived is None or derived.revocation_id is None:
        return False
    row = step.partition_row(Revoked, derived.revocation_id)
    return row.standing if row else step.partition_row(Seen, _REFUSED + derived.revocation_id) is None


def note_refusal(step: MachineStep, record: Revocation) -> None:
    """So that the next revocation to touch the version derives another, as after a worker has been given its key."""
    if record.caused_by and not step.legacy:
        step.put(_REFUSED + record.revocation_id, Seen())


def derived_revocation(cause: str, run_id: str, version: int) -> Revocation:
    source = result_source(run_id, version)
    return Revocation(
        revocation_id="derived:" + digest_of([cause, source]),
        target=Target("source", source),
        reason="the result rested on something that was revoked",
        actor=REGISTRAR,
        caused_by=cause,
    )


def _touched_versions(step: MachineStep, target: Target) -> dict[int, list[str]]:
    """Each published version that rested on the target, judged by what was revoked when it was sealed."""
    touched, latest = {}, step.run.result_version
    for number in range(step.run.first_version, latest + 1):
        version = step.need(Version, str(number))
        if version.status is ResultStatus.PUBLISHED and (number == latest or not _is_revoked(step, number)):
            claims = touched_in_seal(step, step.sealed(version.seal_generation).seal, target)
            if claims is not None:
                touched[number] = claims
    return touched


def _changes_current_set(step: MachineStep, revocation_id: str, target: Target) -> bool:
    candidates = current_candidates(step)
    others = [other for other_id, other in standing(step, candidates).items() if other_id != revocation_id]
    return touched_claims(candidates, others, target, step.legacy) is not None


def _touches_current_seal(step: MachineStep, target: Target) -> bool:
    return step.run.phase is not Phase.OPEN and touched_in_seal(step, step.sealed().seal, target) is not None


def _signed_last_seal(step: MachineStep, target: Target) -> bool:
    """An open set would take its reviews and its screening from that seal. They lapse with the epoch."""
    last = step.table.get(step.run_id, Sealed, str(step.run.seal_generation - (step.run.phase is Phase.OPEN)))
    return last is not None and is_signed_by(step, last.seal, target)


def _advance_epoch(step: MachineStep, target: Target) -> None:
    if target.kind in ("producer", "key"):
        step.run.authorization_epoch += 1
    else:
        step.run.source_epoch += 1
    if step.run.phase is Phase.OPEN:
        step.run.set_version += 1
