"""Records for tests of the worker."""


def opened(run, nodes="a", **fields):
    return {"schemaVersion": "run-opened.v1", "runId": run, "producers": [{"node": node} for node in nodes], **fields}


def envelope(run, node="a", value=1, source=None):
    return {
        "schemaVersion": "result-envelope.v1",
        "candidateId": f"from-{node}",
        "runId": run,
        "producer": {"node": node, "attempt": "1", "fence": 1},
        "inputs": [],
        "sourceEpoch": 0,
        "authorizationEpoch": 0,
        "outputSchema": "findings.v1",
        "versions": {"implementation": "1", "model": "m", "prompt": "p", "policy": "1"},
        "claims": [{"claimId": "c", "predicate": "price", "value": value, "evidence": ["e"]}],
        "evidence": [{"evidenceId": "e", "kind": "primary_quote", "source": source or f"https://{node}.example/"}],
        "assumptions": [],
        "scope": {},
        "confidenceRationale": "",
    }


def whole_run(run, source=None):
    """Three producers, of which `c` dissents."""
    values = {"a": 1, "b": 1, "c": 2}
    envelopes = [envelope(run, node, value, source if node == "c" else None) for node, value in values.items()]
    return [opened(run, values), *envelopes]


def revocation(source):
    target = {"kind": "source", "id": source}
    return {"schemaVersion": "revocation.v1", "revocationId": source, "target": target, "reason": "", "actor": "ops"}


def policy(**content):
    return {"schemaVersion": "policy-published.v1", "policy": {"name": "p", "version": 1, **content}, "actor": "ops"}


def history(results):
    """Each run's (version, status, digest), in the order of the topic."""
    runs = {}
    for result in results:
        runs.setdefault(result["runId"], []).append((result["resultVersion"], result["status"], result["resultDigest"]))
    return runs
