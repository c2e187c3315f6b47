import pytest

from tests.builders import amended, envelope, opened, reinstatement, revocation, sha
from tests.runs.bench import Bench


def settled(*envelopes):
    bench = Bench()
    bench.send(opened(*(each["producer"]["node"] for each in envelopes)), *envelopes)
    return bench


@pytest.mark.parametrize(
    ("revoked", "epochs"),
    [
        (revocation("HTTP://www.Site.example/page/?utm_medium=mail#top"), (1, 0)),
        (revocation("site.example/page", digest=sha("page")), (1, 0)),
        (revocation("site.example/page", runId="r"), (1, 0)),
        (revocation("a/c", "claim", runId="r"), (1, 0)),
        (revocation("a", "candidate", runId="r"), (1, 0)),
        (revocation("repo", "artifact", digest=sha("repo")), (1, 0)),
        (revocation("a", "producer"), (0, 1)),
    ],
)
def test_each_target_withdraws_recomputes_and_can_be_reinstated(revoked, epochs):
    inputs = [{"artifactId": "repo", "digest": sha("repo")}]
    first = envelope("a", 1, "https://site.example/page", item={"digest": sha("page")}, inputs=inputs)
    bench = settled(first, envelope("b", 2))
    bench.send(revoked)
    assert (bench.latest["sourceEpoch"], bench.latest["authorizationEpoch"]) == epochs
    assert [each["affectedClaims"] for each in bench.records("revocations")] == [["a/c"]]
    bench.send(reinstatement())
    assert bench.story() == ["UNRESOLVED", "REVOKED", 2, "UNRESOLVED"]
    assert bench.latest["resultDigest"] == bench.records("canonical")[0]["resultDigest"]


@pytest.mark.parametrize(
    "revoked",
    [revocation("from-a", digest=sha("other")), revocation("from-a", runId="other"), revocation("b", "producer")],
)
def test_revocation_that_misses_leaves_the_run_alone(revoked):
    bench = settled(envelope("a"))
    assert bench.send(revoked) == ["ACCEPTED"]
    assert bench.story() == [1]


def test_source_stays_dead_until_every_revocation_of_it_is_reinstated():
    bench = settled(envelope("a"))
    bench.send(revocation("from-a", name="one"), revocation("from-a", name="two"), reinstatement("one"))
    assert bench.story() == [1, "REVOKED", "UNAVAILABLE"]
    bench.send(reinstatement("two"))
    assert bench.story()[3:] == [1]


def test_losing_one_of_two_parents_lowers_the_support():
    bench = settled(envelope("a", item={"derivedFrom": ["x", "y"]}))
    bench.send(revocation("x"))
    assert [[a["support"] for a in each["answers"]] for each in bench.records("canonical")] == [[2], [], [1]]


def test_echo_of_a_removed_candidate_falls_with_it():
    bench = settled(envelope("a"), envelope("b", 1, "claim:a/c"))
    bench.send(revocation("a", "producer"))
    assert bench.story() == [1, "REVOKED", "UNAVAILABLE"]
    assert bench.records("revocations")[0]["affectedClaims"] == ["a/c", "b/c"]


def test_revocation_follows_results_that_cite_an_earlier_version():
    bench = settled(envelope("a"))
    bench.send(opened("a", run="next"), envelope("a", 5, "result:r@1", run="next"))
    bench.send(opened("a", run="last"), envelope("a", 6, "result:next@1", run="last"))
    bench.send(amended(2, "b"), envelope("b", 2), revocation("from-a"))
    assert bench.story() == [1, 2]
    assert (bench.story("next"), bench.story("last")) == ([5, "REVOKED", "UNAVAILABLE"], [6, "REVOKED", "UNAVAILABLE"])
    first, second, _ = bench.records("control")
    assert (first["causedBy"], second["causedBy"]) == ("rv", first["revocationId"])
    bench.send(reinstatement())
    assert len(bench.story("next")) == 3


def test_revoked_producer_may_answer_again_after_an_amendment():
    bench = settled(envelope("a"))
    bench.send(revocation("a", "candidate", runId="r"), amended(2, "a"), envelope("a", 2, fence=2))
    assert bench.story() == [1, "REVOKED", "UNAVAILABLE", 2]


def test_every_control_record_is_acknowledged_after_its_effects():
    bench = settled(envelope("a"))
    verdicts = bench.send(revocation("from-a"), revocation("from-a"), revocation("other"), reinstatement("none"))
    assert verdicts == ["ACCEPTED", "DUPLICATE", "ID_REUSED", "UNKNOWN_REVOCATION"]
    applied = [each for each in bench.records("receipts") if each.get("revocationId") == "rv"]
    assert [(each["status"], each["touchedRuns"], each["derivedRevocations"]) for each in applied] == [
        ("ACCEPTED", 1, 1),
        ("DUPLICATE", 0, 0),
        ("QUARANTINED", 0, 0),
    ]
