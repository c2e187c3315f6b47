"""Rolling back: an earlier version's set is sealed again and merged, so it comes out as a new, higher version."""

from msgspec.structs import replace

from claimseal.records.answers import Outcome
from claimseal.records.control import Rollback
from claimseal.records.fleet import ExpectedProducer
from claimseal.records.reasons import ProducerState, QuarantineReason, Refused, ResultReason, ResultStatus
from claimseal.records.sealed import Seal
from claimseal.records.shapes import quote
from claimseal.runs import approvals, results, sealing
from claimseal.runs.active_revocations import revoked_keys, sealed_candidates, standing, touched_in_seal
from claimseal.runs.approvals import decode_answers
from claimseal.runs.plans import NO_ATTEMPT, mismatched_input
from claimseal.runs.rows import Approved, Slot, Version
from claimseal.runs.step import MachineStep


def roll_back(step: MachineStep, record: Rollback) -> str | None:
    version = step.table.get(step.run_id, Version, str(record.to_version))
    if version is None or version.status is not ResultStatus.PUBLISHED:
        detail = f"toVersion: {record.to_version} is not a PUBLISHED version; the run is at {step.run.result_version}"
        raise Refused(QuarantineReason.UNKNOWN_VERSION, detail)
    seal = step.sealed(version.seal_generation).seal
    if cause := _why_stale(step, seal):
        if not results.withdraw(step, ResultReason.STALE_ROLLBACK):
            results.declare_unavailable(step, ResultReason.STALE_ROLLBACK, version.seal_generation)
        sealing.reseal(step)
        return f"version {record.to_version} cannot return, because {cause}; the run is rebuilt forward"
    _check_hides_no_conflict(step, version)
    _restore(step, seal)
    sealing.reseal(step, seal.screening, record.to_version)
    return None


def _why_stale(step: MachineStep, seal: Seal) -> str | None:
    run, plan, candidates = step.run, step.plan, sealed_candidates(step, seal)
    if (seal.source_epoch, seal.authorization_epoch) != (run.source_epoch, run.authorization_epoch):
        return "the run's epochs have advanced"
    if seal.policy_digest != plan.policy_digest:
        return "the run is under another policy"
    revoked = standing(step, candidates).values()
    if any(touched_in_seal(step, seal, target) is not None for target in revoked):
        return "it rests on something that is now revoked"
    if not step.legacy and revoked_keys(step, seal.signing_keys):
        return "a review or an inspection in it was signed by a key that is now revoked"
    if any(mismatched_input(candidate.envelope, plan.inputs) for candidate in candidates):
        return "it was built on an input that has been replaced"
    if approvals.has_expired(seal.approvals, step.now_ms):
        return "an approval in it has expired"
    if approvals.replaced_among(step, seal.approvals):
        return "a review in it has been withdrawn or replaced"
    return None


def _check_hides_no_conflict(step: MachineStep, target: Version) -> None:
    """Judged against the last version that had answers, so that a withdrawal in between hides nothing either."""
    versions = (step.need(Version, str(number)) for number in range(step.run.result_version, 0, -1))
    last = next(version for version in versions if version.status is ResultStatus.PUBLISHED)
    open_questions = {
        (answer.subject, answer.predicate)
        for answer in decode_answers(last.answers)
        if answer.outcome is Outcome.UNRESOLVED or answer.is_rejected
    }
    settled_now = {answer.answer_id for answer in decode_answers(last.answers) if answer.value is not None}
    for answer in decode_answers(target.answers):
        # By subject and predicate, not by answerId: a rival's validity interval cuts a question into new ones.
        is_open = (answer.subject, answer.predicate) in open_questions and answer.answer_id not in settled_now
        if answer.value is not None and is_open:
            detail = f"toVersion: it answers {quote(answer.predicate)}, which is now unresolved; approve or revoke"
            raise Refused(QuarantineReason.HIDES_CONFLICT, detail)


def _restore(step: MachineStep, seal: Seal) -> None:
    """The set becomes that version's again, or the next revocation would bring back what was rolled away."""
    members = {member.node: member for member in seal.members}
    producers = {node: ExpectedProducer(node, member.required, member.role) for node, member in members.items()}
    step.put("", replace(step.plan, producers=producers))
    slots = step.table.rows(step.run_id, Slot)
    for node in sorted({*slots, *members}):
        state, candidate_id = ProducerState.PENDING, None
        if member := members.get(node):
            candidate_id = member.candidate_id
            state = ProducerState.SUCCEEDED if candidate_id else member.state
        step.put(node, replace(slots.get(node, NO_ATTEMPT), state=state, candidate_id=candidate_id))
    for item in sorted(step.table.rows(step.run_id, Approved)):
        step.table.delete(step.run_id, Approved, item)
    approvals.keep(step, seal.approvals)
