import json

import jsonschema
import pytest

from claimseal import ClaimsealError, Client, claims_schema, read_claims
from tests.sdk.fleet import flat

POLICY = {
    "subjects": {"vantage": ["Vantage Inc"]},
    "predicates": {
        "price": {"type": "number", "unit": "USD", "required_evidence": ["invoice"]},
        "has_sso": {"type": "boolean"},
    },
}
CLAIM = {
    "subject": "vantage",
    "predicate": "price",
    "evidence": [{"source": "site", "kind": "invoice", "span": "```json", "derived_from": []}],
    "value": 60000,
    "unit": None,
    "as_of": None,
    "scope": [{"key": "region", "value": "EU"}],
    "qualifiers": [],
}
REPLY = json.dumps({"claims": [CLAIM]}, indent=1)


def subschemas(schema):
    yield schema
    for inner in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", ()),
        *filter(None, [schema.get("items")]),
    ]:
        yield from subschemas(inner)


@pytest.mark.parametrize("policy", [None, POLICY, {"predicates": {"fix": {"kind": "code_change"}}}])
def test_schema_keeps_to_the_strict_subset(policy):
    schema = claims_schema(policy)
    jsonschema.Draft202012Validator.check_schema(schema)
    for each in subschemas(schema):
        if "anyOf" in each:
            assert each.keys() <= {"anyOf", "description"}
            continue
        assert each.keys() <= {
            "type",
            "title",
            "description",
            "enum",
            "items",
            "properties",
            "required",
            "additionalProperties",
        }
        if each["type"] == "object":
            assert (each["required"], each["additionalProperties"]) == (list(each["properties"]), False)


@pytest.mark.parametrize("wrong", [{"predicate": "colour"}, {"value": "60k"}, {"evidence": [{"kind": "invoice"}]}])
def test_schema_is_narrowed_to_the_policy(wrong):
    validator = jsonschema.Draft202012Validator(claims_schema(POLICY))
    assert validator.is_valid({"claims": [CLAIM]})
    assert not validator.is_valid({"claims": [CLAIM | wrong]})


def test_reply_that_fits_the_schema_is_accepted():
    run = Client(policy=POLICY).open_run("r", ["a"])
    assert run.worker("a").submit(REPLY).status == "ACCEPTED"
    (answer,) = run.result(0).answers
    assert (answer.value, answer.unit, answer.scope) == (60000, "USD", {"region": "eu"})


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "\ufeff{}\n",
        "Here you are:\n```json\n{}\n```\nAnything else?",
        "```JSON\r\n{}\r\n```\r\n",
        "```\n{}\n```",
        "~~~json\n{}\n~~~",
        "I ran\n```python\nprint(1)\n```\nand found\n  ```json\n{}\n  ```",
    ],
)
def test_complete_reply_is_read_bare_or_fenced(form):
    assert read_claims(form.format(REPLY)) == [CLAIM]


def test_list_and_lone_claim_are_read_too():
    assert read_claims(json.dumps([flat()])) == read_claims(json.dumps(flat()).encode()) == [flat()]


@pytest.mark.parametrize("whole", [REPLY, f"Found:\n```json\n{REPLY}\n```"])
def test_no_truncation_of_a_reply_is_ever_read(whole):
    for length in range(len(whole)):
        with pytest.raises(ClaimsealError):
            read_claims(whole[:length])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ('{"value": 600', "cut short"),
        ('```json\n{"value": 600\n```', "cut short"),
        ('```json\n[]\n```\nand\n```json\n[{"value": 600', "cut short"),
        ("```json\n[]\n```\n```json\n[]\n```", "2 blocks"),
        ("The floor is 60000.", "is not JSON"),
        ('{"value": 1, "value": 2}', "duplicate key"),
        ('{"claims": [], "notes": "x"}', '"notes": unknown name'),
        ("600", "expected a list"),
    ],
)
def test_doubtful_reply_is_refused_with_its_cause(reply, message):
    with pytest.raises(ClaimsealError, match=message):
        read_claims(reply)
