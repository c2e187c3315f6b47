"""The node that a branch ends with, and the node that merges. Neither keeps anything between calls."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Protocol

from claimseal.errors import ClaimsealError
from claimseal.inputs.files import PolicySource, load_policy
from claimseal.inputs.flat_runs import is_admissible, refused_producer
from claimseal.langgraph.running import other_running_nodes
from claimseal.langgraph.state import BranchReport, FleetState
from claimseal.records.canonical import MAX_SAFE_INTEGER, canonical, digest_of
from claimseal.records.reasons import QuarantineReason, Refused
from claimseal.sdk.api import Client, Run
from claimseal.sdk.worker import flat_claims


class _Node(Protocol):
    def __call__(self, state: FleetState) -> FleetState: ...


def report(branch: str, claims: object = (), *, attempt: int = 1) -> FleetState:
    """What a branch returns: `claims` is whatever `Worker.submit` takes.

    A branch's highest attempt replaces its others. Reports of one attempt are pooled, each claim once.
    """
    try:
        listed, fault = _storable(flat_claims(claims)), None
    except (Refused, TypeError, ValueError) as error:
        listed, fault = [], str(error)
    return {"reports": [BranchReport(branch=branch, attempt=attempt, claims=listed, fault=fault)]}


def fan_in(
    policy: PolicySource | None = None,
    *,
    expected: Iterable[str] = (),
    client: Client | None = None,
    timeout: float = 300,
) -> _Node:
    """A node that merges this turn's `reports` into `result`.

    The result is incomplete if an `expected` branch did not report, or a node that leads here still runs. With none
    expected, any node that still runs counts.

    It merges in this process, or through `client` and under that one's policy. There, each distinct set of reports
    is one run, and a retraction is a revocation for every run.
    """
    if isinstance(expected, str):
        raise TypeError("expected takes a list of names, not one text")
    if client and policy is not None:
        raise ClaimsealError("give the policy to the client, not to fan_in as well")
    rules, branches = load_policy(policy), tuple(expected)

    def merge(state: FleetState) -> FleetState:
        pipeline = client or Client(policy=rules.content if rules else None)
        reports = _standing_reports(state.get("reports", []), branches)
        for source in sorted(set(state.get("retracted", ()))):
            pipeline.revoke(source, reason="retracted in a graph's state", in_advance=True)
        unfinished = [f"{node} (still running)" for node in other_running_nodes(leading_here=bool(branches))]
        content = digest_of([reports, pipeline.policy_digest, *unfinished])
        run = pipeline.open_run(f"graph-{content[-24:]}", [*reports, *unfinished])
        refused = {branch: fault for branch, each in reports.items() if (fault := _deliver(run, each))}
        for node in unfinished:
            run.worker(node).fail()
        return {"result": _storable(run.result(timeout)), "refused": refused}

    return merge


def _standing_reports(reports: list[BranchReport], expected: Iterable[str]) -> dict[str, BranchReport]:
    """One for each branch, the same whatever the order and the repeats in which they came."""
    by_branch: dict[str, list[BranchReport]] = defaultdict(list)
    for each in reports:
        by_branch[each["branch"]].append(each)
    for branch in set(expected) - by_branch.keys():
        by_branch[branch] = [BranchReport(branch=branch, attempt=1, claims=[], fault="the branch did not report")]
    return {branch: _pooled(by_branch[branch]) for branch in sorted(by_branch)}


def _pooled(reports: list[BranchReport]) -> BranchReport:
    attempt = max(each["attempt"] for each in reports)
    last = [each for each in reports if each["attempt"] == attempt]
    claims = {canonical(claim): claim for each in last for claim in each["claims"]}
    fault = min((each["fault"] for each in last if each["fault"]), default=None)
    # One report keeps its order, so that a refusal's path points into it.
    in_order = claims if all(each == last[0] for each in last) else sorted(claims)
    return BranchReport(
        branch=last[0]["branch"], attempt=attempt, claims=[claims[key] for key in in_order], fault=fault
    )


def _deliver(run: Run, standing: BranchReport) -> str | None:
    """Returns what was wrong, if anything. The branch's good claims count, but the run is then not complete."""
    branch, claims, fault = standing["branch"], standing["claims"], standing["fault"]
    worker = run.worker(branch)
    if not fault:
        receipt = worker.submit(claims)
        if receipt.reason not in (QuarantineReason.MALFORMED, QuarantineReason.TOO_LARGE):
            return None
        fault = receipt.detail
    good = [claim for claim in claims if is_admissible([claim])]
    if good and is_admissible(good):
        run.add(refused_producer(branch))
        run.worker(refused_producer(branch)).fail()
        if not worker.submit(good).reason:
            return fault
    worker.fail()
    return fault


def _storable(value: Any) -> Any:
    """As JSON data. RFC 8785 spells 2e19 as an integer, which is too large for a checkpoint's msgpack."""
    return json.loads(canonical(value), parse_int=_number)


def _number(digits: str) -> float:
    return number if abs(number := int(digits)) <= MAX_SAFE_INTEGER else float(digits)
