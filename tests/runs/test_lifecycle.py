import pytest

from claimseal.records.policy_reading import policy_from_content
from tests.builders import amended, closed, deadline, envelope, opened, published, revocation, sha, started
from tests.runs.bench import Bench


def test_set_seals_only_when_every_producer_has_ended():
    bench = Bench()
    bench.send(opened("a", "b", "c?"), envelope("a"), closed("b", "SKIPPED"))
    assert bench.story() == []
    bench.send(closed("c"))
    assert bench.story() == [1]
    assert bench.latest["complete"]
    assert [each["state"] for each in bench.latest["missingProducers"]] == ["SKIPPED", "FAILED"]


def test_redelivery_changes_nothing_before_or_after_the_seal():
    bench, records = Bench(), [opened("a", "b"), started("a"), envelope("a")]
    assert bench.send(*records, *records) == ["ACCEPTED"] * 3 + ["DUPLICATE"] * 3
    assert bench.send(envelope("b"), *records) == ["ACCEPTED"] + ["DUPLICATE"] * 3
    assert bench.story() == [1]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (opened("a"), "ID_REUSED"),
        (envelope("x", 9, candidateId="a2"), "ID_REUSED"),
        (amended(1, "a"), "STALE_REVISION"),
        (amended(2, "a", policy="unheard-of"), "UNKNOWN_POLICY"),
        (envelope("x", sourceEpoch=1), "UNEXPECTED_PRODUCER"),
        (envelope("a", sourceEpoch=1), "STALE_ATTEMPT"),
        (closed("a", fence=2), "STALE_ATTEMPT"),
        ({**started("a"), "producer": {"node": "a", "attempt": "twin", "fence": 2}}, "STALE_ATTEMPT"),
        (envelope("b", sourceEpoch=1, inputs=[{"artifactId": "repo", "digest": sha("other")}]), "FUTURE_EPOCH"),
        (envelope("b", inputs=[{"artifactId": "repo", "digest": sha("other")}]), "INPUT_MISMATCH"),
    ],
)
def test_first_reason_that_applies_refuses_a_record_and_changes_no_row(record, reason):
    bench = Bench(journal=False)
    bench.send(opened("a", "b", inputs=[{"artifactId": "repo", "digest": sha("repo")}]), envelope("a", fence=2))
    bench.machine.table.committed()
    assert bench.send(record) == [reason]
    assert bench.records("quarantine") == [record]
    assert bench.machine.table.changes() == []


def test_higher_fence_takes_back_the_earlier_candidate_while_the_set_is_open():
    bench = Bench()
    bench.send(opened("a", "b"), envelope("a", 9), started("a", 2), envelope("b"))
    assert bench.story() == []
    bench.send(closed("a", fence=2))
    assert bench.story() == [1]


def test_each_change_to_an_open_set_raises_its_version():
    bench = Bench()
    bench.send(opened("a", "b"), started("a"), started("a"), envelope("x"), envelope("a"))
    assert [each["setVersion"] for each in bench.records("receipts")] == [1, 2, 2, 2, 3]


def test_late_candidate_enters_only_the_next_generation():
    bench = Bench()
    assert bench.send(opened("a", "b?"), envelope("a"), deadline("optional"), envelope("b", 2))[-1] == "LATE"
    assert bench.story() == [1]
    assert bench.send(amended(2, "a", "b?")) == ["ACCEPTED", "ACCEPTED"]
    assert bench.story() == [1, "UNRESOLVED"]


def test_all_late_records_are_tried_before_the_set_seals_again():
    bench = Bench()
    bench.send(opened("a"), envelope("a"), envelope("a", 2, fence=2), envelope("a", 3, fence=3), amended(2, "a"))
    assert bench.story() == [1, 3]


def test_producer_dropped_by_an_amendment_returns_without_its_candidate():
    bench = Bench()
    bench.send(opened("a", "b"), envelope("a"), envelope("b", 2), amended(2, "a"), amended(3, "a", "b"))
    assert bench.story() == ["UNRESOLVED", 1]
    assert bench.send(envelope("b", 1, candidateId="again")) == ["STALE_ATTEMPT"]
    bench.send(envelope("b", 1, fence=2))
    assert bench.story() == ["UNRESOLVED", 1, 1]


def test_amendment_waits_for_a_failed_producer_unless_told_to_keep_the_failure():
    bench = Bench()
    bench.send(opened("a", "b"), envelope("a"), closed("b"), amended(2, "a", "b", keepFailures=True))
    bench.send(amended(3, "a", "b"))
    assert bench.story() == [1, 1]


def test_deadlines_fire_from_the_opening_and_restart_with_an_amendment():
    bench = Bench({"deadlines": {"optional_seconds": 5, "required_seconds": 1000}})
    bench.send(opened("a", "b", "c?", requiredDeadlineSeconds=10), envelope("a"))
    bench.wait(6)
    assert bench.send(envelope("c")) == ["LATE"]
    bench.send(amended(2, "a", "b"))
    bench.wait(9.9)
    assert bench.story() == []
    bench.wait(0.1)
    assert bench.latest["missingProducers"] == [{"node": "b", "required": True, "state": "TIMED_OUT"}]


def test_optional_retry_after_its_deadline_cannot_hold_the_set_for_ever():
    bench = Bench()
    bench.send(opened("a", "b?", optionalDeadlineSeconds=5), closed("b"))
    bench.wait(6)
    bench.send(started("b", 2), envelope("a"))
    bench.wait(5)
    assert bench.story() == [1]


def test_deadline_of_another_generation_closes_nobody():
    bench = Bench()
    bench.send(opened("a"), envelope("a"), amended(2, "a", "b"), deadline(sealGeneration=1))
    assert bench.send(envelope("b")) == ["ACCEPTED"]


def test_parked_records_are_released_in_order_or_expire_each_in_its_time():
    bench = Bench(limits={"parked_seconds": 10})
    assert bench.send(envelope("a")) == ["PARKED"]
    bench.wait(6)
    bench.send(envelope("b", 2, fence=2), envelope("b", 9))
    assert bench.wait(4) == ["RUN_NOT_OPENED"]
    assert bench.send(opened("a", "b")) == ["ACCEPTED", "ACCEPTED", "STALE_ATTEMPT"]
    assert bench.wait(100) == []


def test_room_for_parked_records_returns_when_they_leave():
    bench = Bench(limits={"parked_records": 1})
    assert bench.send(envelope("a"), envelope("a", run="other")) == ["PARKED", "TOO_LARGE"]
    assert bench.send(opened("a"), envelope("a", run="other")) == ["ACCEPTED", "ACCEPTED", "PARKED"]


def test_run_past_its_byte_budget_can_still_be_closed():
    bench = Bench(limits={"run_bytes": 700})
    assert bench.send(opened("a", "b"), envelope("a"), envelope("b"), deadline())[2:] == ["TOO_LARGE", "ACCEPTED"]
    assert bench.story() == [1]


def test_opening_waits_for_its_policy_and_the_run_then_keeps_it():
    bench, votes = Bench(), {"name": "scout", "default": {"rules": ["independent_support"]}}
    findings = [envelope("a"), envelope("b"), envelope("c", 2)]
    assert set(bench.send(opened("a", "b", "c", policy="scout"), *findings)) == {"PARKED"}
    assert bench.send(published({"name": "another"})) == ["ACCEPTED"]
    assert bench.send(published(votes)) == ["ACCEPTED"] * 5
    bench.send(published({"name": "scout", "version": 2}), amended(2, "a", "b", "c"))
    bench.send(amended(3, "a", "b", "c", policy="scout"))
    assert bench.story() == [1, 1, "UNRESOLVED"]


def test_policy_published_by_digest_alone_changes_no_other_run():
    bench, policy = Bench(), policy_from_content({"name": "mine"})
    bench.send(published(policy.content, digestOnly=True), opened(policy=policy.digest), opened(run="other"))
    assert [each["policyDigest"] == policy.digest for each in bench.records("canonical")] == [True, False]
    assert bench.send(opened(run="by-name", policy="mine")) == ["PARKED"]


def test_record_on_the_wrong_topic_is_refused():
    assert Bench().send(revocation("s"), channel="candidates") == ["WRONG_TOPIC"]
    assert Bench().send(opened("a"), channel="control") == ["WRONG_TOPIC"]
