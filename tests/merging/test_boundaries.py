import claimseal
from tests.builders import envelope


def value_of(predicate, *envelopes):
    [answer] = claimseal.merge(envelopes, policy={"default": {"type": "number", **predicate}}).latest["r"].answers
    return answer.value


def test_converted_temperature_keeps_twelve_significant_digits():
    assert [value_of({"unit": "degC"}, envelope("a", sent)) for sent in ("40 degF", "32 degF")] == [4.44444444444, 0]


def test_claim_with_two_origins_counts_once_in_the_lower_median():
    derived = envelope("b", 101, item={"derivedFrom": ["x", "y"]})
    assert value_of({"tolerance": 1}, envelope("a", 100), derived) == 100
