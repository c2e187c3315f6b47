"""High-risk questions whose scopes overlap: a blanket yes cannot stand beside a no for one part."""

from collections import defaultdict
from itertools import permutations

from claimseal.merging.budget import Budget
from claimseal.merging.positions import Position, are_close
from claimseal.merging.questions import Question

_ByValue = dict[object, list[tuple[Position, Question]]]
_BYTES_A_COMPARISON = 8
"""Comparisons add nothing to the result. They are charged so that no set can ask for billions."""


def mark_scope_rivals(questions: list[Question], budget: Budget) -> None:
    """For questions of one subject, predicate and window. Scopes overlap when no key that they share differs."""
    if len({_value(position) for question in questions for position in question.positions}) < 2:
        return
    shapes: dict[frozenset[str], list[Question]] = defaultdict(list)
    for question in questions:
        shapes[frozenset(name for name, _ in question.topic.scope)].append(question)
    for ours, theirs in permutations(shapes, 2):
        budget.spend(_BYTES_A_COMPARISON * (len(shapes[ours]) + len(shapes[theirs])))
        overlapping: dict[object, _ByValue] = defaultdict(lambda: defaultdict(list))
        for other in shapes[theirs]:
            for position in other.positions:
                overlapping[_shared(other, ours)][_value(position)].append((position, other))
        for question in shapes[ours]:
            if question.scope_rival is None and question.positions:
                question.scope_rival = _rival(question, overlapping.get(_shared(question, theirs), {}), budget)


def _rival(question: Question, others: _ByValue, budget: Budget) -> str | None:
    own = question.positions[0]
    for value, holders in others.items():
        if len(question.positions) == 1 and value == _value(own):
            continue
        for position, other in holders:
            budget.spend(_BYTES_A_COMPARISON)
            agrees = len(question.positions) == 1 and are_close([*own.claims, *position.claims], other.topic.terms)
            if not agrees and question.overlaps_in_time(other):
                return other.answer_id
    return None


def _shared(question: Question, names: frozenset[str]) -> object:
    return tuple(pair for pair in question.topic.scope if pair[0] in names)


def _value(position: Position) -> object:
    return position.claims[0].key, position.unit
