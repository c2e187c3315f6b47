"""The guarantees through the whole in-process pipeline, over any arrival order."""

from hypothesis import given
from hypothesis import strategies as st

import claimseal
from tests.builders import envelope, opened, revocation

SOURCES = ["one.example", "two.example", "three.example", "claim:n0/c"]
POLICY = {"default": {"rules": ["stronger_evidence", "recency", "independent_support"]}}


@st.composite
def runs(draw):
    findings = [
        envelope(
            f"n{number}",
            draw(st.sampled_from([1, "1", 2, "two"])),
            draw(st.sampled_from(SOURCES[: 4 if number else 3])),
            claim={"asOf": draw(st.sampled_from([None, "2024-01-01", "2025-01-01"]))},
            item={"kind": draw(st.sampled_from(["primary_quote", "inference"]))},
        )
        for number in range(draw(st.integers(1, 5)))
    ]
    revoked = sorted(draw(st.sets(st.sampled_from(SOURCES[:3]), max_size=2)))
    opening = opened(*(each["candidateId"] for each in findings))
    return [opening, *findings, *(revocation(source, name=source) for source in revoked)]


def last(records):
    return claimseal.merge(records, policy=POLICY).latest["r"]


@given(runs(), st.data())
def test_order_and_redelivery_change_no_result(records, data):
    repeats = data.draw(st.lists(st.sampled_from(records), max_size=4))
    assert last(data.draw(st.permutations(records + repeats))).result_digest == last(records).result_digest


@given(runs())
def test_second_reader_of_a_source_adds_no_weight(records):
    opening, first, *rest = records
    twin = {**first, "candidateId": "twin", "producer": {**first["producer"], "node": "twin"}}
    doubled = [{**opening, "producers": [*opening["producers"], {"node": "twin"}]}, twin, first, *rest]
    before, after = ([(a.outcome, a.value, a.support) for a in last(each).answers] for each in (records, doubled))
    assert after == before


@given(runs(), st.data())
def test_every_published_value_traces_to_a_live_source(records, data):
    revoked = {each["target"]["id"] for each in records if "target" in each}
    sources = {f"{each['candidateId']}/c": each["evidence"][0]["source"] for each in records if "claims" in each}
    for answer in last(data.draw(st.permutations(records))).answers:
        roots = {
            sources[sources[ref][6:]] if sources[ref].startswith("claim:") else sources[ref] for ref in answer.accepted
        }
        assert (answer.value is not None) == bool(roots)
        assert roots.isdisjoint(revoked)
        assert answer.support == len(roots)
