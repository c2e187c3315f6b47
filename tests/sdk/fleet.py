"""A policy, and scripted workers."""

from claimseal import Evidence

PATIENCE = 120
POLICY = {
    "name": "sdk-tests",
    "predicates": {"price": {"type": "number", "rules": ["stronger_evidence", "recheck"]}},
}


def quote(source):
    return Evidence(source, kind="primary_quote")


def hearsay(source):
    return Evidence(source, kind="reported_speech")


def says(worker, value, evidence=None, **fields):
    """Returns the receipt."""
    with worker:
        worker.claim("vantage", "price", value, evidence or quote(f"{worker.task.run_id}/{worker.task.node}"), **fields)
    return worker.receipt


def flat(value=1, source="site", kind="primary_quote", **fields):
    evidence = {"kind": kind, "source": source}
    return {"subject": "vantage", "predicate": "price", "value": value, "evidence": evidence, **fields}


def value_of(result):
    (answer,) = result.answers
    return answer.value


def missing(result):
    return {producer.node: producer.state for producer in result.missing_producers}
