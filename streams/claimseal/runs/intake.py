"""A record for one run, from its arrival to its receipt."""

from claimseal.records.admission import Admitted
from claimseal.records.base import Signature
from claimseal.records.control import Approval, DeadlineReached, EvidenceCheck, Review, Rollback, Screening
from claimseal.records.fleet import Envelope, ExpectedProducer, ProducerRecord, RunAmended, RunOpened
from claimseal.records.policy import DEFAULT_POLICY, Policy
from claimseal.records.reasons import QuarantineReason, ReceiptStatus, Refused
from claimseal.records.sealed import Candidate
from claimseal.records.shapes import quote
from claimseal.runs import approvals, inspections, parked, plans, policies, producers, rollback, sealing
from claimseal.runs.active_revocations import revoked_keys
from claimseal.runs.receipts import Arrival, acknowledge, quarantine
from claimseal.runs.rows import PARTITION, ErasedRun, Phase, Seen, WaitingRun
from claimseal.runs.step import MachineStep

_SEEN = Seen()


def receive(step: MachineStep, arrival: Arrival, fallback: Policy | None = None) -> None:
    """`fallback` stands in for a policy that an opening names and that is not known."""
    was_unopened = step.run.phase is Phase.UNOPENED
    accepted = _judge(step, arrival, fallback)
    if accepted and isinstance(accepted.record, RunAmended):
        for late in parked.take_all(step):
            _judge(step, late)
    if accepted and was_unopened:
        _release_parked(step)
    else:
        sealing.seal_if_ready(step)


def retry_opening(step: MachineStep, fallback: Policy | None = None) -> bool:
    """Open the run with the first parked opening whose policy is known by now."""
    for item, arrival in parked.peek(step):
        opening = arrival.verdict.record if isinstance(arrival.verdict, Admitted) else None
        if isinstance(opening, RunOpened) and (policies.resolve(step.table, opening.policy) or fallback):
            parked.take(step, item)
            receive(step, arrival, fallback)
            if step.run.phase is not Phase.UNOPENED:
                return True
    return False


def adopt(step: MachineStep) -> None:
    """At the end of a file: open a run that never opened, with the producers that were seen."""
    policy = policies.resolve(step.table, None) or DEFAULT_POLICY
    if retry_opening(step, policy):
        return
    records = (arrival.verdict.record for _, arrival in parked.peek(step) if isinstance(arrival.verdict, Admitted))
    nodes = sorted({record.producer.node for record in records if isinstance(record, ProducerRecord)})
    if nodes:
        plans.open_run(step, RunOpened(step.run_id, tuple(map(ExpectedProducer, nodes))), policy)
        _release_parked(step)
    else:
        parked.expire(step, None)


def _release_parked(step: MachineStep) -> None:
    arrivals = parked.take_all(step)
    sealing.seal_if_ready(step)
    for arrival in arrivals:
        receive(step, arrival)


def _judge(step: MachineStep, arrival: Arrival, fallback: Policy | None = None) -> Admitted | None:
    """Give the record its receipt. Returns it if it was accepted."""
    admitted = arrival.verdict
    if isinstance(admitted, Refused):
        quarantine(step, arrival, admitted)
        return None
    if _is_duplicate(step, admitted):
        acknowledge(step, arrival, ReceiptStatus.DUPLICATE)
        return None
    try:
        status, detail = _admit(step, arrival, admitted, fallback)
    except Refused as refusal:
        if refusal.reason is QuarantineReason.LATE:
            parked.keep_late(step, arrival, admitted)
        quarantine(step, arrival, refusal)
        return None
    acknowledge(step, arrival, status, detail)
    return admitted if status is ReceiptStatus.ACCEPTED else None


def _is_duplicate(step: MachineStep, admitted: Admitted) -> bool:
    if isinstance(admitted.record, Envelope):
        candidate = step.table.get(step.run_id, Candidate, admitted.record.candidate_id)
        return candidate is not None and candidate.digest == admitted.digest
    return step.table.get(step.run_id, Seen, admitted.digest) is not None


def _admit(
    step: MachineStep, arrival: Arrival, admitted: Admitted, fallback: Policy | None
) -> tuple[ReceiptStatus, str | None]:
    """Every handler refuses before it changes anything."""
    record = admitted.record
    if isinstance(record, ProducerRecord):
        parked.check_budget(step, admitted)
    key_id = policies.check_signature(step, admitted, arrival.channel)
    if step.run.phase is not Phase.UNOPENED:
        detail = _apply(step, admitted, key_id)
    elif step.table.get(step.run_id, ErasedRun):
        raise Refused(QuarantineReason.ID_REUSED, f"runId: {quote(step.run_id)} was erased; use a new id")
    elif isinstance(record, RunOpened) and (policy := policies.resolve(step.table, record.policy) or fallback):
        detail = plans.open_run(step, record, policy)
    else:
        parked.park(step, arrival, admitted)
        if isinstance(record, RunOpened):
            step.table.put(PARTITION, step.run_id, WaitingRun("policy"))
            return ReceiptStatus.PARKED, f"policy: {quote(record.policy)} is not published yet"
        return ReceiptStatus.PARKED, "the run is not opened yet"
    if not isinstance(record, (Envelope, DeadlineReached)):
        step.put(admitted.digest, _SEEN)
    return ReceiptStatus.ACCEPTED, detail


def _apply(step: MachineStep, admitted: Admitted, key_id: str | None) -> str | None:
    """Returns a warning for the receipt, if there is one."""
    record = admitted.record
    if isinstance(record, ProducerRecord):
        producers.register(step, record, admitted, key_id)
        step.run.stored_bytes += len(admitted.data)
        return None
    match record:
        case RunOpened():
            detail = f"runId: {quote(record.run_id)} was opened with other content; amend it, or use a new id"
            raise Refused(QuarantineReason.ID_REUSED, detail)
        case RunAmended():
            return plans.amend(step, record)
        case Rollback():
            return rollback.roll_back(step, record)
        case DeadlineReached():
            plans.deadline_reached(step, record)
        case Approval() | Review() | EvidenceCheck() | Screening() if _has_revoked_key(step, record.signature):
            raise Refused(QuarantineReason.BAD_SIGNATURE, "signature: its key has been revoked in this run")
        case Approval() | Review():
            approvals.admit(step, record)
        case EvidenceCheck() | Screening():
            inspections.inspected(step, record)
        case _:
            raise TypeError(f"{type(record).__name__} does not concern one run")
    return None


def _has_revoked_key(step: MachineStep, signature: Signature | None) -> bool:
    return signature is not None and not step.legacy and bool(revoked_keys(step, [signature.key_id]))
