"""How the time to merge one run grows with its size.

    python benchmarks/scaling.py

Each shape is merged at growing sizes through the whole in-process pipeline. The merge is near-linear if the CPU time
for each byte in and out stays level. It fails if that cost at the largest size is over twice that at the smallest.
A run that the limit on a result refuses is timed, and has no such cost.
"""

import json
import time
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import claimseal

SIZES = (125, 250, 500, 1000, 2000)
ROUNDS = 3
MOST_GROWTH = 2
POLICY = {"default": {"rules": ["stronger_evidence", "recency", "independent_support"]}}


def interval(start: int, days: int) -> dict[str, str]:
    first = date(2000, 1, 1) + timedelta(start)
    return {"validFrom": first.isoformat(), "validTo": (first + timedelta(days)).isoformat()}


SHAPES: dict[str, Callable[[int, int], dict[str, Any]]] = {
    "one question, three values": lambda n, size: {"value": n % 3},
    "one question, all values differ": lambda n, size: {"value": n},
    "intervals, each overlaps twenty": lambda n, size: {"value": n % 3, **interval(n, 11)},
    "intervals, all overlap": lambda n, size: {"value": n % 3, **interval(n, size)},
}


def envelope(n: int, claim: dict[str, Any]) -> bytes:
    record = {
        "schemaVersion": "result-envelope.v1",
        "candidateId": f"worker-{n}",
        "runId": "run",
        "producer": {"node": f"worker-{n}", "attempt": "1", "fence": 1},
        "inputs": [],
        "sourceEpoch": 0,
        "authorizationEpoch": 0,
        "outputSchema": "findings.v1",
        "versions": {"implementation": "1", "model": "none", "prompt": "none", "policy": "1"},
        "claims": [{"claimId": "c", "predicate": "price", "evidence": ["e"], **claim}],
        "evidence": [{"evidenceId": "e", "kind": "primary_quote", "source": f"site-{n}.example"}],
        "assumptions": [],
        "scope": {},
        "confidenceRationale": "",
    }
    return json.dumps(record).encode()


def measure(shape: str, size: int) -> float | None:
    """Prints one row. Returns the CPU seconds for each byte in and out, unless the run was refused."""
    opening = {
        "schemaVersion": "run-opened.v1",
        "runId": "run",
        "producers": [{"node": f"worker-{n}"} for n in range(size)],
    }
    records = [json.dumps(opening).encode(), *(envelope(n, SHAPES[shape](n, size)) for n in range(size))]
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        merged = claimseal.merge(records, policy=POLICY)
        times.append(time.process_time() - start)
    (result,) = merged.results
    size_bytes = sum(map(len, records + merged.lines))
    cost = min(times) / size_bytes
    outcome = f"   {result.reason}" if result.reason else f"{size_bytes / 1e6:>15.1f}{cost * 1e9:>9.0f}"
    print(f"{shape:34}{size:>9,}{min(times) * 1e3:>8.0f}{outcome}", flush=True)
    return None if result.reason else cost


def main() -> None:
    print(f"{'':34}{'producers':>9}{'ms':>8}{'MB in and out':>15}{'ns/byte':>9}")
    costs = {shape: [cost for size in SIZES if (cost := measure(shape, size))] for shape in SHAPES}
    if steep := [shape for shape, each in costs.items() if each[-1] > MOST_GROWTH * each[0]]:
        raise SystemExit(f"not near-linear: {'; '.join(steep)}")


if __name__ == "__main__":
    main()
