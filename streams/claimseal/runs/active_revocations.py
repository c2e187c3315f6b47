"""The revocations in force, and what they do to a set of candidates."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from claimseal.lineage.liveness import Liveness, affected_claims, claims_on_newly_dead
from claimseal.lineage.patterns import domain_of, read_pattern
from claimseal.lineage.revoked import RevokedSources
from claimseal.lineage.sources import RESULT_PREFIX, cited_run
from claimseal.records.canonical import digest
from claimseal.records.control import Target
from claimseal.records.legacy import MERGE_VERSION as LEGACY_MERGE_VERSION
from claimseal.records.sealed import Candidate, Seal
from claimseal.runs.erased_runs import is_erased
from claimseal.runs.rows import (
    LEGACY_KEY,
    PARTITION,
    PATTERN_KEY,
    SIGNER_KEY,
    SOURCE_KEY,
    DeadSource,
    ErasedRuns,
    Slot,
    Standing,
    cites,
    run_key,
)
from claimseal.runs.step import RunRows

ERASED_RESULT = "erased result "
"""With a result of a run that was erased whole, it stands in for a revocation's id."""


def standing(step: RunRows, candidates: Iterable[Candidate]) -> dict[str, Target]:
    """The standing revocations that name this run or something that these candidates cite, in order of id."""
    by_key = step.table.rows(PARTITION, Standing)
    has_erasures = bool(step.table.rows(PARTITION, ErasedRuns)) or bool(step.table.rows(step.run_id, DeadSource))
    if not (by_key or has_erasures):
        return {}
    keys = {run_key(step.run_id)}.union(*(cites(candidate, step.legacy) for candidate in candidates))
    keys |= {LEGACY_KEY + key.removeprefix(SOURCE_KEY) for key in keys if key.startswith(SOURCE_KEY)}
    named = [pair for key in keys if key in by_key for pair in by_key[key].targets.items()]
    named += _dead_by_erasure(step, keys) if has_erasures else ()
    return dict(sorted(dict(named + _matching_patterns(by_key, keys)).items()))


def revoked_keys(step: RunRows, key_ids: Iterable[str]) -> dict[str, Target]:
    """The standing revocations of these keys, in every run or in this one, in order of id."""
    by_key, wanted = step.table.rows(PARTITION, Standing), {("key", key_id) for key_id in key_ids}
    names = (run_key(step.run_id), *(SIGNER_KEY + key_id for _, key_id in wanted))
    named = (pair for name in names if name in by_key for pair in by_key[name].targets.items())
    return dict(sorted(pair for pair in named if (pair[1].kind, pair[1].id) in wanted))


def is_signed_by(step: RunRows, seal: Seal, target: Target) -> bool:
    """Whether the target is a key that signed one of the seal's reviews or inspections."""
    return target.kind == "key" and target.id in seal.signing_keys and not step.legacy


def _dead_by_erasure(step: RunRows, keys: set[str]) -> Iterator[tuple[str, Target]]:
    dead = step.table.rows(step.run_id, DeadSource)
    for name in (key.removeprefix(SOURCE_KEY) for key in keys if key.startswith(SOURCE_KEY)):
        if name.startswith(RESULT_PREFIX) and is_erased(step.table, cited_run(name)):
            yield ERASED_RESULT + name, Target("source", name)
        elif dead and digest(name.encode()) in dead:
            yield "dead source " + name, Target("source", name)


def dead_only_with(step: RunRows, leaving: Collection[Candidate]) -> list[str]:
    """The digests of the sources that would come back to life if nothing were known of these candidates."""
    held = current_candidates(step)
    targets = standing(step, held).values()
    rest = _liveness([each for each in held if each not in leaving], targets, False)
    named = RevokedSources(targets, ())
    dead = _liveness(held, targets, False).dead - rest.dead
    return sorted(digest(name.encode()) for name in dead if not named.has_source(name))


def _matching_patterns(by_key: Mapping[str, Standing], keys: set[str]) -> list[tuple[str, Target]]:
    names = [key.removeprefix(SOURCE_KEY) for key in keys if key.startswith(SOURCE_KEY)]
    rows = filter(None, (by_key.get(PATTERN_KEY + domain) for domain in {"", *map(domain_of, names)}))
    return [pair for row in rows for pair in row.targets.items() if any(map(read_pattern(pair[1].id).matches, names))]


def is_removed(candidate: Candidate, targets: Iterable[Target]) -> bool:
    return candidate.erased or any(_removes(target, candidate) for target in targets)


def current_candidates(step: RunRows) -> list[Candidate]:
    """Those that producers hold, whether or not a revocation removes them."""
    slots = step.table.rows(step.run_id, Slot)
    return [step.need(Candidate, slot.candidate_id) for _, slot in sorted(slots.items()) if slot.candidate_id]


def sealed_candidates(step: RunRows, seal: Seal) -> list[Candidate]:
    return [step.need(Candidate, member.candidate_id) for member in seal.members if member.candidate_id]


def touched_claims(
    candidates: list[Candidate], before: Collection[Target], added: Target, legacy: bool = False
) -> list[str] | None:
    """The claims that one more revocation affects. None if it leaves the set untouched.

    An empty list is a touch: the revocation removes a candidate that found nothing.
    """
    old, new = _liveness(candidates, before, legacy), _liveness(candidates, [*before, added], legacy)
    affected = affected_claims(old, new)
    return affected if affected or len(new.envelopes) < len(old.envelopes) else None


def touched_in_seal(step: RunRows, seal: Seal, added: Target) -> list[str] | None:
    """The same for a set as it was sealed. One of release 0.1.0's may list a revocation that kills more today."""
    candidates = sealed_candidates(step, seal)
    claims = touched_claims(candidates, seal.targets, added, step.legacy)
    if claims is None and seal.revoked and seal.merge_version == LEGACY_MERGE_VERSION and not step.legacy:
        others = [target for target in seal.revoked if target.kind != "source"]
        then, now = _liveness(candidates, seal.revoked, True), _liveness(candidates, [*others, added], False)
        claims = claims_on_newly_dead(then, now) or None
    return [] if claims is None and is_signed_by(step, seal, added) else claims


def _liveness(candidates: list[Candidate], targets: Collection[Target], legacy: bool) -> Liveness:
    removed = {candidate.envelope.candidate_id for candidate in candidates if is_removed(candidate, targets)}
    envelopes = [candidate.envelope for candidate in candidates if candidate.envelope.candidate_id not in removed]
    return Liveness(envelopes, targets, removed, legacy=legacy)


def _removes(target: Target, candidate: Candidate) -> bool:
    envelope = candidate.envelope
    match target.kind:
        case "candidate":
            return envelope.candidate_id == target.id
        case "producer":
            return envelope.producer.node == target.id
        case "key":
            return candidate.key_id == target.id
        case "artifact":
            return any((given.artifact_id, given.digest) == (target.id, target.digest) for given in envelope.inputs)
        case "source" | "content" | "claim":
            return False
