"""Control records that concern every partition.

One takes effect in the partition's rows at once. A sweep then carries it to the runs, one run a step, so that a large
one can span transactions; no other input is taken meanwhile. The last step acknowledges it.
"""

from msgspec.structs import replace

from claimseal.records.admission import Admitted
from claimseal.records.control import Erasure, Freeze, PolicyPublished, Reinstatement, Reopening, Revocation, Target
from claimseal.records.outputs import ControlApplied
from claimseal.records.policy_reading import admitted_policy
from claimseal.records.reasons import QuarantineReason, ReceiptStatus, Refused
from claimseal.records.shapes import quote
from claimseal.runs import erasure, intake, policies, promotion, revocation, upgrade
from claimseal.runs.effects import RevocationApplied, Stream
from claimseal.runs.receipts import Arrival, acknowledge, quarantine
from claimseal.runs.rows import (
    PARTITION,
    Gate,
    Revoked,
    RunRow,
    Seen,
    Standing,
    Sweep,
    Upgraded,
    WaitingRun,
    standing_keys,
)
from claimseal.runs.source_index import runs_citing
from claimseal.runs.step import MachineStep
from claimseal.runs.table import Table

RECEIPT_PARTITION = 0
"""The one that answers for a control record that no run owns."""


def receive(step: MachineStep, arrival: Arrival, admitted: Admitted) -> None:
    try:
        sweep = None if _is_duplicate(step, admitted) else _apply(step, arrival, admitted)
    except Refused as refusal:
        refuse(step, arrival, admitted, refusal)
        return
    if step.context.partition == RECEIPT_PARTITION and arrival.channel != "internal":  # receipts are for clients
        acknowledge(step, arrival, ReceiptStatus.ACCEPTED if sweep else ReceiptStatus.DUPLICATE)
    if sweep:
        step.put("", sweep)
    else:
        _acknowledge_unapplied(step, arrival, admitted, ReceiptStatus.DUPLICATE)


def refuse(step: MachineStep, arrival: Arrival, admitted: Admitted, refusal: Refused) -> None:
    if step.context.partition == RECEIPT_PARTITION:
        quarantine(step, arrival, refusal)
    if isinstance(admitted.record, Revocation):
        revocation.note_refusal(step, admitted.record)
    _acknowledge_unapplied(step, arrival, admitted, ReceiptStatus.QUARANTINED)


def runs_left(table: Table, sweep: Sweep) -> list[str]:
    """The runs still to visit, last first."""
    if sweep.kind == "upgrade":
        runs = {run_id for target in upgrade.targets_to_revisit(table) for run_id in _runs_named(table, target)}
    elif sweep.kind == "erasure":
        runs = erasure.runs_to_visit(table)
    elif sweep.revocation_id is not None:
        runs = _runs_named(table, table.rows(PARTITION, Revoked)[sweep.revocation_id].target)
    else:
        runs = {run_id for run_id, row in table.rows(PARTITION, WaitingRun).items() if row.on == sweep.kind}
    return sorted((run_id for run_id in runs if run_id > sweep.after), reverse=True)


def _runs_named(table: Table, target: Target) -> set[str]:
    if target.run_id is None:
        return runs_citing(table, target if table.get(PARTITION, Upgraded) else target.as_legacy())
    # Only if it is here, or another run could not be replayed without it.
    return {target.run_id} if table.get(target.run_id, RunRow) else set()


def visit(step: MachineStep, sweep: Sweep) -> None:
    derived = 0
    if sweep.kind == "upgrade":
        touched, derived = upgrade.visit(step)
    elif sweep.revocation_id is None:
        touched = intake.retry_opening(step) if sweep.kind == "policy" else promotion.readmit(step)
    elif sweep.kind == "erasure":
        touched, derived = erasure.withdraw_citations(step, sweep.revocation_id)
    else:
        target = step.table.rows(PARTITION, Revoked)[sweep.revocation_id].target
        if sweep.kind == "revocation":
            touched, derived = revocation.revoke(step, sweep.revocation_id, target)
        else:
            touched = revocation.reinstate(step, sweep.revocation_id, target)
    advance(step, sweep, touched, derived)


def advance(step: MachineStep, sweep: Sweep, touched: bool, derived: int) -> None:
    counts = {"touched_runs": sweep.touched_runs + touched, "derived_revocations": sweep.derived_revocations + derived}
    step.table.put(PARTITION, "", replace(sweep, after=step.run_id, **counts))


def finish(step: MachineStep, sweep: Sweep) -> None:
    step.table.delete(PARTITION, Sweep)
    if sweep.kind == "upgrade":  # no control record stands behind it
        return
    if sweep.kind == "erasure":
        erasure.finish(step)
    applied = ControlApplied(
        partition=step.context.partition,
        place=sweep.place,
        digest=sweep.digest,
        status=ReceiptStatus.ACCEPTED,
        touched_runs=sweep.touched_runs,
        derived_revocations=sweep.derived_revocations,
        revocation_id=sweep.revocation_id,
    )
    step.emit_record(Stream.RECEIPTS, applied)
    if sweep.kind == "revocation" and sweep.revocation_id:
        latency_ms = step.now_ms - (sweep.place.time_ms or step.now_ms)
        step.context.effects.notes.append(RevocationApplied(sweep.revocation_id, sweep.touched_runs, latency_ms))


def _is_duplicate(step: MachineStep, admitted: Admitted) -> bool:
    if isinstance(admitted.record, Revocation):
        row = step.partition_row(Revoked, admitted.record.revocation_id)
        return row is not None and row.standing and row.digest == admitted.digest
    if step.partition_row(Seen, admitted.digest) is None:
        return False
    if isinstance(record := admitted.record, PolicyPublished) and not (record.digest_only or step.legacy):
        return policies.is_current(step.table, admitted_policy(record.policy))  # if not, this goes back to it
    return True


def _apply(step: MachineStep, arrival: Arrival, admitted: Admitted) -> Sweep:
    policies.check_signature(step, admitted, arrival.channel)
    record, where = admitted.record, (arrival.place, admitted.digest)
    match record:
        case Revocation():
            _revoke(step, record, admitted.digest)
            return Sweep("revocation", *where, record.revocation_id)
        case Reinstatement():
            _reinstate(step, record)
            sweep = Sweep("reinstatement", *where, record.revocation_id)
        case PolicyPublished():
            policy = admitted_policy(record.policy)
            if step.partition_row(Seen, admitted.digest):
                policies.check_keeps_keys(step.table, policy)
            policies.publish(step.table, policy, digest_only=record.digest_only)
            sweep = Sweep("policy", *where)
        case Freeze():
            step.put("", Gate(0))
            sweep = Sweep("freeze", *where)
        case Reopening():
            step.put("", Gate(record.percent))
            sweep = Sweep("reopening", *where)
        case Erasure():
            if record.revocation:
                _revoke(step, record.revocation, admitted.digest)
            erasure.begin(step, record, admitted.digest)
            sweep = Sweep("erasure", *where, record.erasure_id)
        case _:
            raise TypeError(f"{type(record).__name__} does not concern every partition")
    step.put(admitted.digest, Seen())
    return sweep


def _revoke(step: MachineStep, record: Revocation, digest: str) -> None:
    if row := step.partition_row(Revoked, record.revocation_id):
        history = "accepted with other content" if row.standing else "reinstated"
        detail = f"revocationId: {quote(record.revocation_id)} was {history}; use a new id"
        raise Refused(QuarantineReason.ID_REUSED, detail)
    cause = step.partition_row(Revoked, record.caused_by) if record.caused_by else None
    root = (cause.root or record.caused_by) if cause else None
    _index(step, record.revocation_id, Revoked(digest, record.target, root=root))


def _reinstate(step: MachineStep, record: Reinstatement) -> None:
    row = step.partition_row(Revoked, record.revocation_id)
    if row is None or not row.standing:
        detail = f"revocationId: {quote(record.revocation_id)} is not a standing revocation"
        raise Refused(QuarantineReason.UNKNOWN_REVOCATION, detail)
    _index(step, record.revocation_id, replace(row, standing=False))


def _index(step: MachineStep, revocation_id: str, row: Revoked) -> None:
    step.put(revocation_id, row)
    for key in standing_keys(row.target, step.legacy):
        targets = {**(step.partition_row(Standing, key) or Standing({})).targets, revocation_id: row.target}
        if not row.standing:
            del targets[revocation_id]
        if targets:
            step.put(key, Standing(targets))
        else:
            step.table.delete(PARTITION, Standing, key)


def _acknowledge_unapplied(step: MachineStep, arrival: Arrival, admitted: Admitted, status: ReceiptStatus) -> None:
    revocation_id = getattr(admitted.record, "revocation_id", None)
    applied = ControlApplied(step.context.partition, arrival.place, admitted.digest, status, 0, 0, revocation_id)
    step.emit_record(Stream.RECEIPTS, applied)
