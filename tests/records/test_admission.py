import json

import pytest

from claimseal.records.admission import admit, read_admitted
from claimseal.records.limits import Limits
from claimseal.records.reasons import Refused
from claimseal.records.times import instant, spell
from tests.builders import envelope, opened, published, revocation

GOOD = json.dumps(envelope("a", 12345))


def admitted(record):
    return admit((record if isinstance(record, str) else json.dumps(record)).encode(), Limits())


@pytest.mark.parametrize(
    ("record", "detail"),
    [
        ("[1]", "not one JSON object"),
        (GOOD + GOOD, "trailing characters"),
        (GOOD.replace("12345", '1, "value": 2'), 'duplicate key "value"'),
        (GOOD.replace("12345", "NaN"), 'of the record, near "NaN, '),
        (GOOD.replace("12345", "[1e999]"), "claims[0].value[0]: a number is not finite"),
        (GOOD.replace("12345", "9007199254740993"), "claims[0].value: an integer is past"),
        (GOOD.replace("12345", '"\\ud800"'), "not one JSON object"),
        ({"runId": "r"}, "schemaVersion: missing"),
        (envelope("a", None), "claims[0].value: null is no value"),
        (envelope("a", claim={"as_of": None}), 'claims[0].as_of: unknown name; did you mean "asOf"?'),
        (envelope("a", claim={"asOf": "03/01/25"}), 'claims[0].asOf: "03/01/25" is not RFC 3339'),
        (envelope("a", claim={"asOf": "2025-03-01T10:00:00"}), "claims[0].asOf"),
        (envelope("a", claim={"validFrom": "2025-01-01", "validTo": "2025-01-01"}), "claims[0].validTo"),
        (envelope("a", claim={"evidence": ["e", "x"]}), 'claims[0].evidence: "x" is not the evidenceId'),
        (envelope("a", claim={"claimId": "c/1"}), "claims[0].claimId"),
        (envelope("a", claim={"scope": {"Env": "a", "env": "b"}}), "claims[0].scope"),
        (envelope("a", scope={"env": 1}), "scope.env: expected str, got int"),
        (envelope("a", fence=-1), "producer.fence: expected int >= 0"),
        (envelope("a", fence=True), "producer.fence: expected int, got bool"),
        (envelope("a", body={"digest": "d"}), "body.artifactId: missing"),
        (envelope("a", assumptions=None), "assumptions: expected array, got null"),
        (opened("a", "a"), 'producers[1].node: "a" is repeated'),
        (revocation("a/c", "claim"), "target.runId: missing"),
        (revocation("repo", "artifact"), "target.digest: missing"),
        (revocation("s", "sorce"), 'did you mean "source"?'),
        (published({"rulez": 1}), "policy: rulez: unknown name"),
    ],
)
def test_malformed_record_is_refused_with_its_field_and_the_fix(record, detail):
    with pytest.raises(Refused) as refused:
        admitted(record)
    assert (refused.value.reason, detail in refused.value.detail) == ("MALFORMED", True), refused.value.detail


def test_null_means_absent_but_is_hashed_as_sent():
    nulls = envelope("a", [None], claim={"subject": None, "qualifiers": None}, item={"derivedFrom": None}, ext=None)
    with_nulls, without = admitted(nulls), admitted(envelope("a", [None]))
    assert with_nulls.record == without.record == read_admitted(with_nulls.unsigned)
    assert with_nulls.digest != without.digest


def test_digest_ignores_spelling_and_signature_but_not_ext():
    plain = admitted(envelope("a", [2, 1e16]))
    respelled = json.dumps(envelope("a", [2.0, 10**16]), indent=2, sort_keys=True)
    assert admitted("\ufeff" + respelled) == plain
    assert admitted(envelope("a", [2, 1e16], signature={"keyId": "k", "value": ""})).digest == plain.digest
    assert admitted(envelope("a", [2, 1e16], ext={"trace": 1})).digest != plain.digest


@pytest.mark.parametrize(
    ("sent", "carried"),
    [
        ("2025-03-01T01:00:00+01:00", "2025-03-01"),
        ("2025-03-01t09:30:00.250z", "2025-03-01T09:30:00.25Z"),
        ("2016-12-31T23:59:60Z", "2016-12-31T23:59:59.999999Z"),
        ("2025-03-01T09:30:10-00:00", "2025-03-01T09:30:10Z"),
    ],
)
def test_times_are_carried_in_utc_and_midnight_is_a_date(sent, carried):
    assert spell(instant(sent)) == carried
