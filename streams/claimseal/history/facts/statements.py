"""Statements: what one version of one run says of one fact."""

from collections.abc import Mapping
from datetime import timedelta
from enum import auto
from functools import cache
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from claimseal.history.facts.unreadable import as_unresolved
from claimseal.merging.dating import LONG_AFTER, credible_as_of
from claimseal.merging.grouping import group
from claimseal.merging.rulebook import Rulebook, Terms, rulebook
from claimseal.records.answers import Alternative, Answer, Outcome
from claimseal.records.canonical import canonical, digest_of
from claimseal.records.fleet import Window
from claimseal.records.names import fold, phrase
from claimseal.records.policy import AcrossRuns
from claimseal.records.reasons import Code, ResultReason, ResultStatus
from claimseal.records.sealed import MERGE_VERSION, SealedSet
from claimseal.records.times import instant, to_ms
from claimseal.runs.versions import RunVersion

_NOTHING_LIVE = (ResultReason.NO_CANDIDATES, ResultReason.ALL_EVIDENCE_REVOKED)


class Moment(NamedTuple):
    """When a version was published. It orders the versions of all partitions alike for every reader."""

    time_ms: int
    partition: int
    sequence: int


class Presence(Code):
    LIVE = auto()
    WITHDRAWN = auto()
    """The run's result is withdrawn, and what it will say next is not known."""
    GONE = auto()
    """The run has no live claim on the fact any more."""


class FactKey(Struct, frozen=True, array_like=True, gc=False):
    """As one run spells it."""

    subject: str
    predicate: str
    scope: dict[str, str]
    window: Window | None


class StatedValue(Struct, frozen=True, array_like=True, gc=False):
    """One answer. `value` is None if it has none."""

    answer_id: str
    outcome: Outcome
    value: Any
    unit: str | None
    reading: str | float
    """Equal for values that the merge holds equal. A number, if the predicate reads numbers."""
    as_of_ms: int | None
    valid_from_ms: int | None
    valid_to_ms: int | None
    approved: bool
    reviewed: bool
    """People approved or rejected something in it."""


class Statement(Struct, frozen=True, array_like=True, gc=False):
    """One that is not LIVE keeps the content of the last that was."""

    fact_id: str
    run_id: str
    version: int
    moment: Moment
    presence: Presence
    opening: tuple[bool, int]
    """With the run's id, its place among the runs: those of a file first, by their place, then the rest by time."""
    key: FactKey
    across_runs: AcrossRuns
    high_risk: bool
    many: bool
    tolerance: float
    as_of_ms: int | None
    is_doubted: bool
    """It has dates, and none of them is credible."""
    is_incomplete: bool
    values: list[StatedValue]
    digest: str
    """Of what it asserts: the values and alternatives, with their units and intervals."""


def statements_of(
    version: RunVersion, before: Mapping[str, Statement], moment: Moment, opening: tuple[bool, int]
) -> dict[str, Statement]:
    """By fact, what a version changes in what its run had said `before`."""
    result, sealed = version.result, version.sealed
    if result.shadow:
        return {}
    new: dict[str, Statement] = {}
    dates = _dates(sealed, moment) if sealed else {}
    for fact_id, (key, terms, answers) in answers_by_fact(version).items():
        own_dates = _dates_of(answers, dates)
        as_of_ms = max((date for date in own_dates if date is not None), default=None)
        new[fact_id] = Statement(
            fact_id=fact_id,
            run_id=result.run_id,
            version=result.result_version,
            moment=moment,
            presence=Presence.LIVE,
            opening=opening,
            key=key,
            across_runs=terms.predicate.rule_across_runs,
            high_risk=terms.high_risk,
            many=_is_many(terms),
            tolerance=float(terms.predicate.tolerance),
            as_of_ms=as_of_ms,
            is_doubted=bool(own_dates) and as_of_ms is None,
            is_incomplete=not result.complete,
            values=[_stated(answer, terms) for answer in answers],
            digest=digest_of([_asserted(answer) for answer in answers]),
        )
    is_final = result.status is ResultStatus.PUBLISHED or result.reason in _NOTHING_LIVE
    presence = Presence.GONE if is_final else Presence.WITHDRAWN
    for fact_id, said in before.items():
        if fact_id not in new and said.presence not in (presence, Presence.GONE):
            new[fact_id] = replace(said, version=result.result_version, moment=moment, presence=presence)
    return new


def answers_by_fact(version: RunVersion) -> dict[str, tuple[FactKey, Terms, list[Answer]]]:
    """Those with a live claim, by the fact's id. Names meet across runs as this release's merge joins them."""
    if (sealed := version.sealed) is None:
        return {}
    book, is_earlier = rulebook(bytes(sealed.policy_json)), sealed.seal.merge_version < MERGE_VERSION
    found: dict[str, tuple[FactKey, Terms, list[Answer]]] = {}
    incomplete: dict[str, tuple[FactKey, Terms, list[Answer]]] = {}
    for answer in version.result.answers:
        predicate, terms = book.terms(answer.predicate)
        subject = answer.subject if terms.predicate.exact_subjects else _meeting_form(answer.subject, book)
        scope = {fold(name): fold(text) for name, text in answer.scope.items()} if is_earlier else answer.scope
        key = FactKey(answer.subject, predicate, scope, answer.window)
        fact_id = digest_of([subject, predicate, scope, answer.window])
        listed = incomplete if answer.outcome is Outcome.INCOMPLETE else found
        listed.setdefault(fact_id, (key, terms, []))[2].append(answer)
    for _, terms, answers in found.values() if is_earlier else ():
        were_apart = len({canonical([each.subject, each.predicate, each.scope]) for each in answers}) > 1
        if were_apart and not _is_many(terms) and len({_stated(each, terms).reading for each in answers}) > 1:
            answers[:] = map(_as_dissent, answers)
    claims = cache(lambda: {claim.ref: claim for topic in group(sealed).topics for claim in topic.claims})
    for fact_id, (key, terms, answers) in incomplete.items():
        if fact_id not in found and (unresolved := as_unresolved(answers, terms, claims)):
            found[fact_id] = key, terms, unresolved
    return found


def _meeting_form(subject: str, book: Rulebook) -> str:
    """Subjects that a policy declares apart stay apart."""
    name = book.subject(subject)
    is_ambiguous = name in book.declared_subjects and book.subject(phrase(name)) != name
    return name if is_ambiguous else phrase(name)


def _is_many(terms: Terms) -> bool:
    return terms.is_many or terms.predicate.kind == "code_change"


def _as_dissent(answer: Answer) -> Answer:
    """An earlier merge took two spellings for two questions, so no rule has weighed their values."""
    if answer.value is None:
        return answer
    alternatives = [Alternative(answer.value, answer.accepted, answer.support, answer.unit)]
    return replace(answer, outcome=Outcome.UNRESOLVED, value=None, unit=None, alternatives=alternatives)


def _stated(answer: Answer, terms: Terms) -> StatedValue:
    value = answer.value
    reading: str | float | None = None
    if terms.is_number and type(value) in (int, float):
        reading = float(value)
    elif value is not None:
        key = terms.read(value, answer.unit)[0]
        reading = key.decode() if isinstance(key, bytes) else key
    as_of, start, end = (to_ms(time) if time else None for time in (answer.as_of, answer.valid_from, answer.valid_to))
    reading = canonical(value).decode() if reading is None else reading
    approved = bool(answer.approved_by)
    reviews = approved, approved or bool(answer.rejected_by)
    return StatedValue(answer.answer_id, answer.outcome, value, answer.unit, reading, as_of, start, end, *reviews)


def _asserted(answer: Answer) -> list[Any]:
    alternatives = [(each.value, each.unit) for each in answer.alternatives]
    return [answer.value, answer.unit, answer.valid_from, answer.valid_to, alternatives]


def _dates(sealed: SealedSet, moment: Moment) -> dict[str, int | None]:
    """By dated claim. None where the merge doubts the date, or it is so late as to outrank runs to come."""
    dates = {
        f"{envelope.candidate_id}/{claim.claim_id}": claim.as_of for envelope, claim in sealed.claims() if claim.as_of
    }
    stated = set(dates.values())
    read = {item.retrieved_at for each in sealed.candidates for item in each.envelope.evidence if item.retrieved_at}
    doubted = set()
    if stated and read and max(map(instant, stated)) - min(map(instant, read)) > LONG_AFTER:
        doubted = {claim.ref for topic in group(sealed).topics for claim in topic.claims if not credible_as_of(claim)}
    last_ms = moment.time_ms + LONG_AFTER // timedelta(milliseconds=1)
    in_ms = {date: time_ms for date in stated if (time_ms := to_ms(date)) <= last_ms}
    return {ref: None if ref in doubted else in_ms.get(date) for ref, date in dates.items()}


def _dates_of(answers: list[Answer], dates: Mapping[str, int | None]) -> list[int | None]:
    """Of the claims that won or still stand, so that an unresolved answer has a date too."""
    standing = [claim for answer in answers for claim in answer.accepted]
    standing += [claim for answer in answers for each in answer.alternatives for claim in each.claims]
    return [dates[claim] for claim in standing if claim in dates]
