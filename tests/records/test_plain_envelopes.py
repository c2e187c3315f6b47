"""Admission reads a plain envelope by a shorter way. Nobody must be able to tell."""

import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimseal.records import admission
from claimseal.records.limits import Limits
from claimseal.records.reasons import Refused
from tests.builders import envelope

GOOD = json.dumps(envelope("a", 12345))
VALUES = [
    *("0", "-0", "-0.0", "1.0", "1.5", "0.1", "0.0000001", "1e2", "1E+2", "12.5e-1", "1e21", "1e999", "NaN", "01"),
    *("9007199254740991", "9007199254740992", "9007199254740993", "-9007199254740993", "1" * 30, "4503599627370495.5"),
    *("true", "null", "[1.0]", '{"b": 1, "a": 2}', '{"a": 1, "a": 2}', "[" * 70 + "]" * 70, "[" * 5000),
    *('"a:b"', r'"\u003a"', r'"\u003A"', r'"\\u003a"', r'"\u0022"', r'"\u0000\u001f\u007f\/"', '"\t"', '"é\u2028"'),
    *(r'"\ud800"', r'"\udc00"', r'"\ud83d\ude00"', r'"\ud83dx"', '"\udcff"'),
]
CLAIM_FIELDS = [
    *('"value": 2', r'"v\u0061lue": 2', '"subject": ""', '"unit": null', '"unit": "m"', '"qualifiers": []'),
    *('"confidence": 1', '"confidence": 0', '"confidence": 0.5', '"confidence": 1e-7', '"scope": {}', '"other": 1'),
    *('"scope": {"k": "a", "k": "b"}', '"scope": {"\U0001f600": "a", "\ufb33": "b"}', '"scope": {"é": "a", "z": "b"}'),
    '"window": {"to": "2025-02-01", "from": "2025-01-01"}',
]
RECORD_FIELDS = [
    *('"schemaVersion": "result-envelope.v1"', '"runId": "other"', '"ext": {"n": 1.0}', '"ext": {}', '"ext": null'),
    *('"signature": {"value": "v", "keyId": "k"}', '"signature": null', '"body": "text"', r'"body": "\u003a"'),
    '"body": {"digest": "d", "artifactId": "a"}',
]


def verdict(data, limits):
    try:
        admitted = admission.admit(data, limits)
    except Refused as refusal:
        return refusal.reason, refusal.detail
    return admitted, repr(admitted.record)  # 1 equals 1.0, and their reprs differ


def assert_both_ways_agree(text, limits=Limits()):  # noqa: B008 (frozen)
    data = text.encode(errors="surrogateescape")
    quick = verdict(data, limits)
    with mock.patch.object(admission, "_read_plain_envelope", return_value=None):
        assert quick == verdict(data, limits)


def test_an_ordinary_envelope_takes_the_shorter_way():
    assert admission._read_plain_envelope(GOOD.encode())


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_each_spelling_of_a_value_is_judged_alike_both_ways(value):
    assert_both_ways_agree(GOOD.replace("12345", value))


def test_an_escaped_colon_cannot_hide_a_repeated_key():
    assert_both_ways_agree(GOOD.replace("12345", r'1, "value": "\u003a"'))


def test_a_record_that_grows_past_the_limit_when_spelled_out_is_refused_both_ways():
    text = json.dumps(envelope("a", 12345), separators=(",", ":")).replace("12345", "2e-3")
    assert_both_ways_agree(text, Limits(record_bytes=len(text)))


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(
    st.just("1") | st.sampled_from(VALUES) | (st.floats() | st.integers() | st.text()).map(json.dumps),
    st.lists(st.sampled_from(CLAIM_FIELDS), max_size=2),
    st.lists(st.sampled_from(RECORD_FIELDS), max_size=2),
)
def test_any_mix_of_fields_is_judged_alike_both_ways(value, claim_fields, record_fields):
    text = GOOD.replace("12345", ", ".join([value, *claim_fields]))
    assert_both_ways_agree(", ".join([text[:-1], *record_fields]) + "}")
