"""Suggestions as TOML for a person to adopt, with what was found in comments."""

import json
from collections.abc import Iterable, Iterator
from textwrap import wrap
from typing import Any

from claimseal.analysis.policy_draft import toml_text
from claimseal.analysis.sources.camps import Camps
from claimseal.analysis.sources.suggestions import Suggestions, Verdict
from claimseal.analysis.sources.validation import Marks, Validation
from claimseal.records.canonical import value_text
from claimseal.records.policy import GradedWeight, Weight, Weights, WeightTable

_WIDTH = 110
_QUOTED_CHARACTERS = 200
_SIGNIFICANT = 0.05
_VERDICTS: dict[Verdict, str] = {
    "weights": "Advice: put this in place of the policy's [sources] table. Try it first with `claimseal policy diff`.",
    "partial": "Advice: put this in place of the policy's [sources] table. Predicates with camps keep the plain vote.",
    "too_little_history": "Advice: no change to the weights. There are too few conflicts to learn from.",
    "no_difference": "Advice: no change to the weights. None is outvoted more often than chance explains.",
    "no_gain": "Advice: no change. Learned weights show no gain on the known answers, so this is the present table.",
    "undecided": "Advice: no change to the weights, until known answers show which camp is right.",
}


def as_toml(found: Suggestions) -> str:
    """A policy's whole `[sources]` table."""
    paragraphs = (wrap(each, _WIDTH, initial_indent="# ", subsequent_indent="# ") for each in _findings(found))
    comments = [line for lines in paragraphs for line in lines]
    if found.camps and not (found.validation and found.verdict == "weights"):
        comments += _to_ask(found.camps)
    return "\n".join([*comments, *_sources(found)]) + "\n"


def _findings(found: Suggestions) -> Iterator[str]:
    yield f"From {found.sources:,} {found.of}s on {found.questions:,} questions, {found.conflicts:,} of them conflicts."
    yield _VERDICTS[found.verdict]
    if found.verdict == "no_difference" and found.of == "source":
        yield "If it is the agents that err, try --by producer or --by model."
    if found.verdict in ("weights", "partial"):
        yield f"Beside a plain vote, it breaks {found.ties_broken:,} ties and overturns {found.overturned:,} answers."
    if found.validation:
        yield from _validation(found.validation, found)
    elif found.camps:
        yield _camps(found.camps)
        if found.verdict == "partial":
            yield "Where there are camps, weights only break ties, by each one's record on the other predicates."
        if found.verdict == "weights":
            yield "These weights side with those that are seldom outvoted once copies count once. That is a guess."
    elif found.verdict == "weights":
        yield (
            f"How sure: starting from trust in other {found.of}s changes at most {found.changed_by_restarts:.0%} of "
            "the conflicts. The gain is not measured, and a mistake that most share looks right: give --known answers."
        )
    if found.verdict == "weights" and found.present.weights and not found.validation:
        yield "The present weights may be better, above all if they came from known answers."


def _validation(scored: Validation, found: Suggestions) -> Iterator[str]:
    def marks(each: Marks) -> str:
        return f"{each.right:,} right, {each.wrong:,} wrong and {each.unresolved:,} unresolved"

    gain = (scored.suggested.right - scored.present.right) / found.known
    yield (
        f"On {found.known:,} conflicts with known answers ({found.approved:,} from approvals), the present policy has "
        f"{marks(scored.present)}. Learned weights, cross-validated, have {marks(scored.suggested)}: "
        f"{100 * gain:+.1f} points."
    )
    if not found.is_corrected:
        yield "These are the weights of the claims alone. Corrected by the known answers, they showed no gain."
    if found.verdict == "weights" and scored.chance < _SIGNIFICANT:
        yield "How sure: luck would give such a gain less than one time in 20."
    elif found.verdict == "weights":
        yield f"How sure: not very. Luck would give such a gain {scored.chance:.0%} of the time; give more answers."
    elif not found.camps:
        yield f"How sure: {found.known:,} answers can miss a gain of under about {100 / found.known**0.5:.0f} points."


def _camps(camps: Camps) -> str:
    first, second = (", ".join(map(_short, side)) or "the rest" for side in (camps.first, camps.second))
    where = f" on {_short(camps.predicate)}" if camps.predicate else ""
    return (
        f"How sure: the claims alone cannot tell which of two camps is right. "
        f"{camps.changed:.0%} of the conflicts{where} depend on whether one trusts {first}; or {second}."
    )


def _to_ask(camps: Camps) -> Iterator[str]:
    yield "# The right answers to these would help most. Give them with --known:"
    for each in camps.ask:
        values = " or ".join(_short(value_text(value)) for value in each.values)
        yield f"#   run {_short(each.run_id)}, {_short(each.subject)}, {_short(each.predicate)}: {values}"


def _sources(found: Suggestions) -> Iterator[str]:
    table = found.table
    yield "[sources]"
    for key in ("primary", "unreliable", "origin"):
        if value := getattr(table, key):
            yield f"{key} = {_value(value)}"
    evidence = {tuple(each.sources): each.evidence for each in found.same_origin}
    yield "same_origin = [" + "]" * (not table.same_origin)
    for group in table.same_origin:
        for pair in evidence.get(group, ()):
            names = f"{_short(pair.first)} and {_short(pair.second)}"
            yield f"  # {names}: identical spans on {pair.identical_spans:,} of {pair.shared_questions:,} questions"
        yield f"  {_value(group)},"
    yield from ["]"] * bool(table.same_origin)
    if table.weights:
        is_new = table.weights != found.present.weights
        yield from _weights(table.weights, {tuple(each.names): each.same_mistakes for each in found.groups if is_new})


def _weights(weights: Weights, same_mistakes: dict[tuple[str, ...], float]) -> Iterator[str]:
    yield from ("", "[sources.weights]", f"of = {_value(weights.of)}")
    if weights.groups:
        yield "groups = [  # each shares one vote"
        for group in weights.groups:
            note = f"  # {same_mistakes[group]:.0%} of their mistakes are the same" if group in same_mistakes else ""
            yield f"  {_value(group)},{note}"
        yield "]"
    yield from _table("sources.weights", WeightTable(weights.default, weights.names, ties_only=weights.ties_only))
    for name, table in weights.predicates.items():
        path = f"sources.weights.predicates.{toml_text(name)}"
        yield from ("", f"[{path}]")
        yield from _table(path, table)


def _table(path: str, table: WeightTable) -> Iterator[str]:
    yield from ["ties_only = true"] * table.ties_only
    if table.values:
        yield f"values = {_value(table.values)}  # a matrix has a row for each claim, with what it adds to each value"
    if table.prior:
        yield f"prior = {_value(table.prior)}"
    yield f"default = {_value(table.default)}"
    if table.names:
        yield f"[{path}.names]"
        ranked = sorted(table.names.items(), key=lambda each: (-_size(each[1]), each[0]))
        yield from (f"{toml_text(name)} = {_value(weight)}" for name, weight in ranked)


def _size(weight: Weight) -> int:
    if isinstance(weight, tuple):
        return sum(row[at] for at, row in enumerate(weight))
    return weight if isinstance(weight, int) else weight.equal


def _value(value: Any) -> str:
    if isinstance(value, GradedWeight):
        given: Iterable[str] = (key for key in value.__struct_fields__ if key == "equal" or getattr(value, key))
        return f"{{ {', '.join(f'{key} = {getattr(value, key)}' for key in given)} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    return toml_text(value) if isinstance(value, str) else json.dumps(value)


def _short(text: str) -> str:
    return toml_text(text[:_QUOTED_CHARACTERS] + "…" * (len(text) > _QUOTED_CHARACTERS))
