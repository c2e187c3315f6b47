"""The rows of a partition's table, and their stored form.

A row's key is (owner, kind, item). The owner is a run, or `PARTITION`. A producer and a candidate each have a row of
their own, so a run of n producers writes O(n) bytes. Only `RunRow` is mutable, and a step works on its own copy.
"""

from enum import auto
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from claimseal.lineage.patterns import domain_of, is_pattern, read_pattern
from claimseal.lineage.sources import normalise, normalise_digest, originals
from claimseal.records.base import Written
from claimseal.records.control import AnyReview, Erasure, Target
from claimseal.records.fleet import ExpectedProducer, Input
from claimseal.records.journal import Channel, Loss, Settings
from claimseal.records.legacy import normalise as legacy_normalise
from claimseal.records.memo import memoised
from claimseal.records.outputs import Place
from claimseal.records.protocol import LaterRelease
from claimseal.records.reasons import Code, ProducerState, ResultStatus
from claimseal.records.sealed import Candidate, Seal

PARTITION = ""
"""The owner of the rows that belong to no run."""

Timer = Literal["optional", "required", "parked", "merge", "screening", "approval"]
LOG_TIMERS = frozenset({"optional", "required", "parked"})
"""These run on the broker's append times, so a backlog cannot make a punctual record late. The rest run on the wall."""


class Phase(Code):
    UNOPENED = auto()
    OPEN = auto()
    SEALED = auto()
    WITHHELD = auto()
    SETTLED = auto()


class RunRow(Struct, gc=False, rename="camel", omit_defaults=True):
    phase: Phase = Phase.UNOPENED
    seal_generation: int = 1
    set_version: int = 0
    result_version: int = 0
    source_epoch: int = 0
    authorization_epoch: int = 0
    pending_required: int = 0
    pending_optional: int = 0
    stored_bytes: int = 0
    held_records: int = 0
    """How many it has ever parked or kept as LATE, which orders them."""
    resends: int = 0
    opened_ms: int = 0
    """When its set last opened, for the age of the oldest open run."""
    sealed_ms: int = 0
    rechecked: tuple[str, ...] = ()
    timers: dict[Timer, int] = field(default_factory=dict)
    """When each is due, in milliseconds."""
    first_version: int = 1
    """The versions before it were erased."""


class Plan(Written, frozen=True):
    """What the opening and the amendments ask for."""

    dag_revision: int
    producers: dict[str, ExpectedProducer]
    policy_digest: str
    inputs: tuple[Input, ...] = ()
    optional_seconds: int | None = None
    required_seconds: int | None = None
    shadow: bool = False
    first_opened_ms: int | None = None
    """Absent in a row that release 0.1.0 wrote. A replay knows it for every run."""
    dated: bool = False
    """It opened after the upgrade, so its results say when."""


class Slot(Written, frozen=True):
    """A producer's highest attempt, by node. A producer that has sent nothing has no row."""

    state: ProducerState = ProducerState.PENDING
    fence: int = -1
    attempt: str = ""
    attempt_ended: bool = False
    candidate_id: str | None = None


class Seen(Written, frozen=True):
    """An accepted record, by digest. A `Candidate` row does this job for an envelope."""


class Derived(Written, frozen=True):
    """A version whose derived revocation has been written, by version. Before the upgrade, by version and root."""

    revocation_id: str | None = None


class Held(Written, frozen=True):
    """One delivery of a record that is parked, or LATE and waiting for an amendment."""

    place: Place
    channel: Channel
    expires_ms: int | None = None
    """Absent for a LATE record."""
    digest: str = ""
    """Names its `HeldBytes`."""
    record: Raw = Raw()
    """Before the upgrade, each delivery held the bytes itself."""


class HeldBytes(Written, frozen=True):
    """A held record, once however often it was delivered. By the digest of these bytes."""

    record: Raw
    deliveries: int


class Sealed(Written, frozen=True):
    """By generation."""

    seal: Seal
    digest: str
    rollback_to: int | None = None


class Version(Written, frozen=True):
    """A result, by version."""

    status: ResultStatus
    seal_generation: int
    provenance_root: str
    answers: Raw


class Approved(Written, frozen=True):
    """An approval or another review, by answer and actor."""

    approval: AnyReview


class StoredPolicy(Written, frozen=True):
    """By digest."""

    content: Raw


class PolicyAlias(Written, frozen=True):
    """The policy that a name, or a role such as "the latest", stands for."""

    digest: str


class Revoked(Written, frozen=True):
    """A revocation, by id. It outlives its reinstatement, so that its id is not used again."""

    digest: str
    target: Target
    standing: bool = True
    root: str | None = None
    """The revocation that began the chain, if this one was derived."""


class Standing(Written, frozen=True):
    """The standing revocations' targets by revocation id, under each of their `standing_keys`."""

    targets: dict[str, Target]


class WaitingRun(Written, frozen=True):
    """A run, by id, that a later control record may set going."""

    on: Literal["policy", "reopening"]


class Parked(Written, frozen=True):
    """How many records are parked in the partition."""

    records: int


class Gate(Written, frozen=True):
    """The share of runs that may publish. With no row, all may."""

    percent: int


class AnomalyWindow(Written, frozen=True):
    """By policy digest."""

    results: int = 0
    incomplete_results: int = 0
    answers: int = 0
    unresolved_answers: int = 0


class Sweep(Written, frozen=True):
    """A control record that is being carried to each run that it may concern, in order of run id."""

    kind: Literal["revocation", "reinstatement", "policy", "reopening", "freeze", "upgrade", "erasure"]
    place: Place
    digest: str
    revocation_id: str | None = None
    after: str = ""
    touched_runs: int = 0
    derived_revocations: int = 0


class Erasing(Written, frozen=True):
    """The record behind the sweep in progress, with its lists of runs sorted."""

    record: Erasure


class Erasures(Written, frozen=True):
    """How many have finished. A change tells a local copy to rewrite its file."""

    count: int


class ErasedRuns(Written, frozen=True):
    """The runs, of any partition, that one erasure erased whole. By the digest of its record."""

    hashes: bytes
    """Of their ids, sorted and joined."""


class ErasedRun(Written, frozen=True):
    """All that is left of a run that was erased whole."""

    version: int = 0


class DeadSource(Written, frozen=True):
    """It derives from something revoked, as only an erased candidate said. By the digest of its name."""


class Blanked(Written, frozen=True):
    """Only in a replay: it has met a blank of this run's, and not yet the erasure that the run goes on from."""


class Configured(Written, frozen=True):
    settings: Settings


class Upgraded(Written, frozen=True):
    """The partition has taken its upgrade step. Release 0.1.0 cannot load this row, which keeps it off the table."""

    protocol_version: int


class LegacyReaders(Written, frozen=True):
    """Release 0.1.0 served this partition, so programs of that release may read its results."""


class Restoring(Written, frozen=True):
    """A restore has begun to fill the partition, and has not ended."""

    digest: str
    """Of its steps so far, by which a second attempt knows that it makes the same ones."""


class JournalHead(Written, frozen=True):
    sequence: int
    digest: str


class ReadPosition(Written, frozen=True):
    """The next offset to read, by topic. The runner keeps these."""

    offset: int


class Fingerprint(Written, frozen=True):
    """Tells one record of a topic from any other that could come to stand at its offset."""

    offset: int
    time_ms: int
    crc: int


class TopicMark(Written, frozen=True):
    topic_id: str = ""
    offset: int = 0
    """An input has been applied up to here, and an output reaches at least this far."""
    last_read: Fingerprint | None = None


class TopicMarks(Written, frozen=True):
    """The topics as the last batch knew them. The runner keeps this."""

    topics: dict[str, TopicMark]
    time_ms: int


class Halt(Written, frozen=True):
    """A worker found that the log has lost history. None serves the partition until an operator accepts that."""

    loss: Loss
    written_ms: int
    """When the last of that history was written."""


Row = Struct

KINDS: dict[str, type[Row]] = {
    "Run": RunRow,
    "Plan": Plan,
    "Slot": Slot,
    "Candidate": Candidate,
    "Seen": Seen,
    "Derived": Derived,
    "Held": Held,
    "HeldBytes": HeldBytes,
    "Sealed": Sealed,
    "Version": Version,
    "Approved": Approved,
    "StoredPolicy": StoredPolicy,
    "PolicyAlias": PolicyAlias,
    "Revoked": Revoked,
    "Standing": Standing,
    "Waiting": WaitingRun,
    "Parked": Parked,
    "Gate": Gate,
    "AnomalyWindow": AnomalyWindow,
    "Sweep": Sweep,
    "Erasing": Erasing,
    "Erasures": Erasures,
    "ErasedRuns": ErasedRuns,
    "ErasedRun": ErasedRun,
    "DeadSource": DeadSource,
    "Blanked": Blanked,
    "Configured": Configured,
    "Upgraded": Upgraded,
    "LegacyReaders": LegacyReaders,
    "JournalHead": JournalHead,
    "Position": ReadPosition,
    "TopicMarks": TopicMarks,
    "Halt": Halt,
    "Restoring": Restoring,
}
"""Every kind of row, by the tag that is stored in its key. A class may be renamed, and a tag may not."""
TAGS = {kind: tag for tag, kind in KINDS.items()}


class RowKey(NamedTuple):
    owner: str
    kind: str
    """A tag of `KINDS`."""
    item: str


_DECODERS = {tag: msgspec.json.Decoder(kind).decode for tag, kind in KINDS.items()}
_encode = msgspec.json.Encoder().encode
decode_key = msgspec.json.Decoder(RowKey).decode


def encode_key(key: RowKey) -> bytes:
    return _encode(key)


def encode_row(row: Row) -> bytes:
    return _encode(row)


def decode_row(kind: str, data: bytes) -> Row:
    if kind not in _DECODERS:
        raise LaterRelease(f"the table's row of kind {kind!r}")
    row: Row = _DECODERS[kind](data)
    return row


SOURCE_KEY = "source:"
DOMAIN_KEY = "domain:"
"""With a domain, `/` and a source on a host beneath it. It serves patterns such as `*.blog.example/*`."""
PATTERN_KEY = "pattern:"
"""With the domain of all that a pattern matches, if there is one."""
LEGACY_KEY = "legacy:"
"""With the name that release 0.1.0 gave a source. The index has it only where that is not today's name."""
SIGNER_KEY = "key:"
"""With the id of a key that signed a candidate, a review or an inspection."""


INDEXED = (Candidate, Sealed)


def index_keys(row: Row) -> set[str]:
    """A row's keys in the index of sources. A row that is written again keeps all that it had, until it is erased."""
    if type(row) is Candidate:
        return cites(row)
    return {SIGNER_KEY + key_id for key_id in row.seal.signing_keys} if type(row) is Sealed else set()


def cites(candidate: Candidate, legacy: bool = False) -> set[str]:
    """The `target_key` of every revocation that could touch it, but for patterns and those confined to a run."""
    envelope, keys = candidate.envelope, set[str]()
    source_keys = _legacy_source_keys if legacy else _source_keys
    for item in envelope.evidence:
        keys.update(source_keys(item.source))
        if item.derived_from:
            keys.update(*map(source_keys, item.derived_from))
        if item.digest:
            keys.add("content:" + normalise_digest(item.digest))
    keys.update("artifact:" + given.artifact_id for given in envelope.inputs)
    keys.add("producer:" + envelope.producer.node)
    if candidate.key_id is not None:
        keys.add(SIGNER_KEY + candidate.key_id)
    return keys


@memoised
def _source_keys(source: str) -> tuple[str, ...]:
    today, then = normalise(source), legacy_normalise(source)
    keys: tuple[str, ...] = () if then == today else (LEGACY_KEY + then,)
    for name in originals(today):
        keys += (SOURCE_KEY + name,)
        if name.partition("/")[0].count(".") > 1:
            keys += (f"{DOMAIN_KEY}{domain_of(name)}/{name}",)
    return keys


def _legacy_source_keys(source: str) -> tuple[str, ...]:
    return (SOURCE_KEY + legacy_normalise(source),)


def target_key(target: Target, legacy: bool = False) -> str:
    if target.run_id is not None:
        return run_key(target.run_id)
    if target.kind != "source":
        return f"{target.kind}:{normalise_digest(target.id) if target.kind == 'content' else target.id}"
    if is_pattern(target.id) and not legacy:
        return PATTERN_KEY + (read_pattern(target.id).domain or "")
    return SOURCE_KEY + (legacy_normalise if legacy else normalise)(target.id)


def standing_keys(target: Target, legacy: bool = False) -> list[str]:
    """The `Standing` rows that list a revocation of it."""
    key = target_key(target, legacy)
    return [key, LEGACY_KEY + legacy_normalise(target.id)] if target.legacy and target.run_id is None else [key]


def run_key(run_id: str) -> str:
    return "run:" + run_id
