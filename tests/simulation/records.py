"""Clients' records as plain JSON, with defaults for whatever a test does not care about."""


def opening(run, *nodes, **fields):
    producers = [{"node": node} if isinstance(node, str) else node for node in nodes]
    return {"schemaVersion": "run-opened.v1", "runId": run, "producers": producers, **fields}


def amendment(run, revision, *nodes, **fields):
    return opening(run, *nodes, **fields) | {"schemaVersion": "run-amended.v1", "dagRevision": revision}


def producer(node, fence=1):
    return {"node": node, "attempt": f"try-{fence}", "fence": fence}


def envelope(run, node, value="yes", source=None, fence=1, predicate="plain", **fields):
    return {
        "schemaVersion": "result-envelope.v1",
        "candidateId": f"{node}-{fence}",
        "runId": run,
        "producer": producer(node, fence),
        "inputs": [],
        "sourceEpoch": 0,
        "authorizationEpoch": 0,
        "outputSchema": "finding.v1",
        "versions": {"implementation": "1", "model": "m", "prompt": "p", "policy": "1"},
        "claims": [{"claimId": "k0", "predicate": predicate, "value": value, "evidence": ["e0"]}],
        "evidence": [{"evidenceId": "e0", "kind": "primary_quote", "source": source or f"{node}.example/page"}],
        "assumptions": [],
        "scope": {},
        "confidenceRationale": "",
        **fields,
    }


def deadline(run, kind="required", **fields):
    return {"schemaVersion": "deadline-reached.v1", "runId": run, "deadline": kind, **fields}


def operation(name, **fields):
    return {"schemaVersion": f"{name}.v1", "reason": "a test", "actor": "ops", **fields}


def revocation(revocation_id, kind, target_id, **target):
    return operation("revocation", revocationId=revocation_id, target={"kind": kind, "id": target_id, **target})


def publication(policy):
    return {"schemaVersion": "policy-published.v1", "policy": policy, "actor": "ops"}


def approval(result, answer, claim, expires_at, actor="ops"):
    bound = ("runId", "candidateRoot", "sourceEpoch", "authorizationEpoch", "policyDigest")
    fields = {"answerId": answer["answerId"], "claim": claim, "expiresAt": expires_at, "actor": actor}
    return operation("approval", **{name: result[name] for name in bound}, **fields)
