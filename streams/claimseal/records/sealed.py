"""What passes between the registrar and the mergers: a sealed set out, a proposal back."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from claimseal.records.admission import read_admitted
from claimseal.records.base import Written, WrittenRecord
from claimseal.records.control import AnyReview, EvidenceCheck, Screening, Target
from claimseal.records.fleet import Claim, Envelope, EvidenceItem, Input, Role
from claimseal.records.legacy import MERGE_VERSION as LEGACY_MERGE_VERSION
from claimseal.records.outputs import MissingProducer, RecheckRequest, ReviewRequest
from claimseal.records.policy import Policy
from claimseal.records.policy_reading import policy_from_json
from claimseal.records.reasons import ProducerState, ResultReason, ResultStatus

MERGE_VERSION = 2
"""Rises whenever a release would merge some set differently."""

InspectionKind = Literal["evidence", "narrative"]


class Candidate(Struct, dict=True, rename="camel", omit_defaults=True):
    digest: str
    record: Raw
    """The envelope's canonical bytes, less its signature."""
    key_id: str | None = None
    erased: bool = False
    """`record` then holds only its ids, and it is in no sealed set."""

    @cached_property
    def envelope(self) -> Envelope:
        envelope = read_admitted(self.record)
        if not isinstance(envelope, Envelope):
            raise TypeError(f"candidate {self.digest} is not an envelope")
        return envelope

    def shed(self) -> None:
        """Let go of the parsed envelope, which is several times the size of its bytes."""
        self.__dict__.pop("envelope", None)


class Member(Written, frozen=True):
    """One expected producer, as the seal found it."""

    node: str
    required: bool
    role: Role
    state: ProducerState
    candidate_id: str | None = None
    """A REVOKED member still names its candidate, which is not in the set."""


class Seal(Written, frozen=True):
    """Everything that decides a merge, with candidates and policy by digest. A proposal must match its digest."""

    run_id: str
    seal_generation: int
    dag_revision: int
    base_version: int
    """The result version that this seal follows."""
    source_epoch: int
    authorization_epoch: int
    merge_version: int
    candidate_root: str
    policy_digest: str
    result_bytes: int
    """The limit on a proposal's answers and decision."""
    members: tuple[Member, ...]
    """Sorted by node."""
    inputs: tuple[Input, ...] = ()
    revoked: tuple[Target, ...] = ()
    """The standing revocations that name something in the set."""
    approvals: tuple[AnyReview, ...] = ()
    """The approvals and other reviews whose binding holds, less those that were replaced."""
    evidence_check: EvidenceCheck | None = None
    screening: Screening | None = None
    awaits: tuple[InspectionKind, ...] = ()
    """The inspections that must answer before the set is merged."""
    legacy_codes: bool = False
    """Release 0.1.0 wrote to this deployment, so answers keep to the reason codes that its SDK can read."""

    @property
    def targets(self) -> tuple[Target, ...]:
        """`revoked`, as this release applies it: what a seal of release 0.1.0's held dead stays dead."""
        return self.revoked if self.merge_version > LEGACY_MERGE_VERSION else tuple(map(Target.as_legacy, self.revoked))

    @property
    def signing_keys(self) -> set[str]:
        """The ids of the keys that signed its reviews and inspections."""
        records = (*self.approvals, self.evidence_check, self.screening)
        return {each.signature.key_id for each in records if each and each.signature}

    @property
    def missing_producers(self) -> list[MissingProducer]:
        missing = (member for member in self.members if member.state is not ProducerState.SUCCEEDED)
        return [MissingProducer(member.node, member.required, member.state) for member in missing]

    @property
    def complete(self) -> bool:
        ended_well = (ProducerState.SUCCEEDED, ProducerState.SKIPPED)
        return all(member.state in ended_well or not member.required for member in self.members)


class SealedSet(WrittenRecord, frozen=True, tag="sealed-set.v1"):
    """Self-contained: a merge reads nothing else."""

    seal: Seal
    seal_digest: str
    policy_json: Raw
    candidates: tuple[Candidate, ...]
    """Those of the SUCCEEDED members, in their order."""

    @property
    def policy(self) -> Policy:
        return policy_from_json(bytes(self.policy_json))

    def claims(self) -> Iterator[tuple[Envelope, Claim]]:
        return ((each.envelope, claim) for each in self.candidates for claim in each.envelope.claims)

    def evidence_to_check(self) -> list[tuple[Envelope, EvidenceItem]]:
        """The items behind the claims whose predicate sets `check_evidence`."""
        policy = self.policy
        wanted = {
            (envelope.candidate_id, evidence_id)
            for envelope, claim in self.claims()
            if policy.predicate(claim.predicate).check_evidence
            for evidence_id in claim.evidence
        }
        envelopes = (each.envelope for each in self.candidates)
        return [(e, item) for e in envelopes for item in e.evidence if (e.candidate_id, item.evidence_id) in wanted]


class Tally(Written, frozen=True):
    """Counts from one merge, for metrics and for the anomalies that freeze promotion."""

    claims: int = 0
    claims_with_evidence: int = 0
    claims_sharing_an_origin: int = 0
    """Live claims that added no origin to their position."""
    high_risk_claims: int = 0
    high_risk_claims_with_evidence: int = 0
    answers: int = 0
    unresolved_answers: int = 0
    unsourced_answers: int = 0
    """With a value and no origin, which must never happen."""


class Proposal(WrittenRecord, frozen=True, tag="proposal.v1"):
    """A merge's result, which publishes only if its seal is still the run's."""

    run_id: str
    seal_digest: str
    merge_version: int
    status: ResultStatus
    provenance_root: str
    answers: Raw
    """Canonical bytes of a list of `Answer`, which the registrar passes on unread."""
    decision: Raw
    """Canonical bytes of the `arbitration-decision.v1`."""
    tally: Tally
    reason: ResultReason | None = None
    rechecks: tuple[RecheckRequest, ...] = ()
    """Every question that wants one. The registrar keeps to the run's budget."""
    reviews: tuple[ReviewRequest, ...] = ()


decode_sealed_set = msgspec.json.Decoder(SealedSet).decode
decode_proposal = msgspec.json.Decoder(Proposal).decode
