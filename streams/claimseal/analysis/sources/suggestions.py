"""The steps of `sources suggest`, in order, and what it then advises."""

from collections.abc import Iterable
from itertools import compress
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from claimseal.analysis.sources import camps
from claimseal.analysis.sources.calibration import calibrated
from claimseal.analysis.sources.camps import Camps
from claimseal.analysis.sources.groups import find_groups
from claimseal.analysis.sources.known import Known
from claimseal.analysis.sources.observations import Observations, observe, rename
from claimseal.analysis.sources.rates import Fit, fit_rates, voters_differ
from claimseal.analysis.sources.spans import Copies, are_quoted, find_copies
from claimseal.analysis.sources.tables import as_weights
from claimseal.analysis.sources.validation import Validation, cross_validate
from claimseal.analysis.sources.votes import MIN_CONFLICTS, Votes, tables_of, voters_of
from claimseal.errors import ClaimsealError
from claimseal.records.policy import SourceRules, Weighed
from claimseal.runs.versions import RunVersion

MIN_SHARED = 10
MIN_KNOWN = 10

Verdict = Literal["weights", "partial", "too_little_history", "no_difference", "no_gain", "undecided"]
"""Under all but the first two, the weights stay as the present policy has them."""


class Group(Struct, frozen=True, rename="camel"):
    names: list[str]
    same_mistakes: float


class Suggestions(Struct, rename="camel"):
    verdict: Verdict
    table: SourceRules
    """The whole `[sources]` table to adopt."""
    present: SourceRules
    of: Weighed
    questions: int
    conflicts: int
    sources: int
    """Or producers, or models."""
    known: int
    """The conflicts whose answer is known, those that people approved included."""
    approved: int
    warnings: list[str]
    same_origin: list[Copies] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    ties_broken: int = 0
    overturned: int = 0
    """Of the conflicts, beside a plain vote."""
    changed_by_restarts: float = 0
    camps: Camps | None = None
    plain_vote: list[str | None] = field(default_factory=list)
    """The predicates that have camps, and so keep the plain vote. None stands for those with no table of their own."""
    validation: Validation | None = None
    is_corrected: bool = False
    """Whether the known answers shaped the weights that `validation` scored, or only tested them."""


def suggest(
    versions: Iterable[RunVersion], known: Known | None = None, of: Weighed = "source", min_shared: int = MIN_SHARED
) -> Suggestions:
    seen = observe(versions, known or {}, of, min_shared)
    conflicts = [each for each in seen.questions if each.is_conflict]
    found = Suggestions(
        verdict="too_little_history",
        table=seen.policy.sources,
        present=seen.policy.sources,
        of=of,
        questions=len(seen.questions),
        conflicts=len(conflicts),
        sources=len({each.name for question in seen.questions for each in question.statements} - {""}),
        known=sum(each.right is not None for each in conflicts),
        approved=sum(each.is_approved for each in conflicts),
        warnings=[],
    )
    if known and len(seen.unmatched) == sum(len(each.envelope.claims) for run in known.values() for each in run):
        raise ClaimsealError(
            f"no known answer matches a question of the history, such as {seen.unmatched[0]}; "
            "give each the run_id, subject, predicate and scope of its claims"
        )
    if of == "model" and conflicts and not found.sources:
        raise ClaimsealError("no claim names its model in versions.model, as flat claims cannot; try --by producer")
    found.warnings += _warnings(seen, found, was_given=bool(known))
    found.same_origin = find_copies(seen.questions, min_shared)
    first_of = {source: each.sources[0] for each in found.same_origin for source in each.sources}
    rename(seen.questions, first_of, as_one_origin=True)
    copies = (tuple(each.sources) for each in found.same_origin)
    found.table = replace(found.present, same_origin=(*found.present.same_origin, *copies))
    if len(conflicts) >= MIN_CONFLICTS:
        _learn(seen, found, min_shared)
    return found


def _learn(seen: Observations, found: Suggestions, min_shared: int) -> None:
    # 1. Groups.
    voters = voters_of(seen.questions)
    tables = tables_of(seen.questions, voters)
    groups = find_groups(tables, min_shared)
    for votes in tables:
        votes.group([members for members, _ in groups])
    found.groups = [Group(sorted(voters[each] for each in members), round(alike, 3)) for members, alike in groups]

    # 2. Rates, and weights from them.
    differ = list(map(voters_differ, tables))
    fits = fit_rates(tables, [votes.first_guess() for votes in tables], differ)

    # 3. Camps. A group may be good sources that agree, so where there is one, every table is put to this test.
    tried = camps.restarts(tables, fits, [each or bool(groups) for each in differ])
    found.changed_by_restarts = max((share for each in tried for share in each.changed), default=0)
    divided = camps.divided(tables, tried)
    if any(divided):
        found.camps = camps.describe(tables, fits, tried, voters)
        if found.table.same_origin and are_quoted(seen.questions) and (start := camps.without_outvoted(tables)):
            fits, divided = fit_rates(tables, start, differ), [False] * len(tables)

    def written(fits: list[Fit]) -> SourceRules:
        weights = as_weights(tables, fits, voters, found.of, [each.names for each in found.groups], found.plain_vote)
        return replace(found.table, weights=weights)

    # 4. Known answers, and the verdict.
    if found.known >= MIN_KNOWN:
        known = [each for each in seen.questions if each.is_conflict and each.right is not None]
        found.validation = cross_validate(
            known, seen.sets, found.present, lambda chosen: written(calibrated(tables, fits, chosen))
        )
        is_expected = any(differ) and not found.camps
        if is_expected and not found.validation.gains(is_expected):
            # A correction from few answers can cost what the claims alone would gain.
            uncorrected = written(fits)
            found.validation = cross_validate(known, seen.sets, found.present, lambda chosen: uncorrected)
        else:
            fits = calibrated(tables, fits, lambda question: True)
            found.is_corrected = True
        found.verdict = "weights" if found.validation.gains(is_expected) else "no_gain"
    elif any(divided):
        found.plain_vote = [votes.predicate for votes in compress(tables, divided)]
        fits = camps.tie_breakers(tables, fits, differ, divided)
        found.verdict = "partial"
    else:
        found.verdict = "weights"
    _count_changes(found, tables, fits)
    changes = found.ties_broken + found.overturned
    if found.verdict == "partial" and (found.present.weights or not changes):
        found.verdict = "undecided"
    if found.verdict == "weights" and not (any(differ) or found.validation or changes):
        found.verdict = "no_difference"
    if found.verdict in ("weights", "partial"):
        found.table = written(fits)
    elif found.verdict == "no_gain":
        found.table = found.present


def _count_changes(found: Suggestions, tables: list[Votes], fits: list[Fit]) -> None:
    for votes, fit in zip(tables, fits, strict=True):
        if is_plain := votes.predicate in found.plain_vote:
            votes.group([])
        scores = votes.scores(*fit)
        before = votes.winners(votes.plain_mass)
        after = votes.winners(votes.among_leaders(scores) if is_plain else scores)
        found.ties_broken += int(((before < 0) & (after >= 0)).sum())
        found.overturned += int(((before >= 0) & (after != before)).sum())


def _warnings(seen: Observations, found: Suggestions, *, was_given: bool) -> Iterable[str]:
    if found.conflicts < MIN_CONFLICTS:
        yield f"too little history: rules can settle {found.conflicts} conflicts, and weights take {MIN_CONFLICTS}"
    if seen.unmatched:
        yield f"{len(seen.unmatched):,} known answers match no question and were left out, such as {seen.unmatched[0]}"
    if found.known < MIN_KNOWN and (was_given or found.known):
        yield f"the known answers were not used: {found.known} are to conflicts, and it takes {MIN_KNOWN}"
    given = [each for each in seen.questions if each.right is not None]
    if 2 * len(unclaimed := [each for each in given if not each.right]) > len(given):
        yield (
            f"{len(unclaimed):,} of {len(given):,} known answers equal no claim's value, as in run "
            f"{unclaimed[0].run_id}; write them as the claims do, or give the predicate a type"
        )
    if idle := sorted({each.predicate for each in seen.questions if each.is_conflict and not each.has_rule}):
        names = ", ".join(idle[:5]) + ", …" * (len(idle) > 5)
        yield f'weights do nothing until the rules of {names} list "independent_support"; the figures assume it'
    if len(seen.policy_names) > 1:
        yield f"the runs have {len(seen.policy_names)} policies; this builds on the newest run's, {seen.policy.name}"
