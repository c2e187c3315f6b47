import pytest
from msgspec.structs import replace

from claimseal.merging import merge_set
from claimseal.records.journal import Settings
from claimseal.runs.effects import ProposalLost
from tests.builders import amended, control, envelope, opened, revocation
from tests.runs.bench import Bench


def in_flight(policy=None, **claim):
    bench = Bench(policy, merging=False)
    bench.send(opened("a", "b"), envelope("a", claim=claim), envelope("b", 2, claim=claim))
    return bench, bench.in_flight.pop()


def losses(bench):
    return [note.why for note in bench.notes if isinstance(note, ProposalLost)]


def inspection(schema, sealed, **fields):
    bound = {"runId": "r", "sealGeneration": sealed.seal.seal_generation, "candidateRoot": sealed.seal.candidate_root}
    return {"schemaVersion": f"{schema}.v1", "actor": "worker", **bound, **fields}


def test_of_two_mergers_one_commits():
    bench, sealed = in_flight()
    bench.propose(sealed)
    bench.propose(sealed)
    assert (bench.story(), losses(bench)) == (["UNRESOLVED"], ["no_merge_in_flight"])


@pytest.mark.parametrize("overtaker", [revocation("from-b"), revocation("b", "producer"), amended(2, "a")])
def test_proposal_loses_to_whatever_changed_its_seal(overtaker):
    bench, sealed = in_flight()
    bench.send(overtaker)
    bench.propose(sealed)
    assert (bench.story(), losses(bench)) == ([], ["stale_seal"])
    bench.propose(bench.in_flight.pop())
    assert bench.story() == [1]


def test_proposal_of_another_merge_version_or_of_junk_loses():
    bench, sealed = in_flight()
    bench.machine.propose(replace(merge_set(sealed), merge_version=0), bench.now_ms)
    bench.machine.propose(b"\xff junk", bench.now_ms)
    bench.settle()
    assert (bench.story(), losses(bench)) == ([], ["other_merge_version", "unreadable"])


def test_late_proposal_follows_the_time_out_as_the_next_version():
    bench, sealed = in_flight()
    for _ in range(60):
        bench.wait(10)
    assert bench.story() == ["UNAVAILABLE"]
    assert bench.latest["reason"] == "ARBITRATION_TIMEOUT"
    assert {each.seal_digest for each in bench.in_flight} == {sealed.seal_digest}
    bench.propose(sealed)
    assert bench.story() == ["UNAVAILABLE", "UNRESOLVED"]


def test_upgrade_seals_a_waiting_set_again_for_the_new_mergers():
    bench, _ = in_flight()
    bench.machine.configure(Settings(merge_version=99), bench.now_ms)
    bench.wait(20)
    assert [(each.seal.seal_generation, each.seal.merge_version) for each in bench.in_flight] == [(2, 99)]


def test_recheck_is_asked_once_for_a_question_and_within_the_budget():
    bench = Bench({"recheck_budget": 2, "default": {"rules": ["recheck"]}})
    nodes = []
    for revision, predicate in enumerate(["p", "q", "s"], 1):
        nodes += [predicate + "1", predicate + "2"]
        bench.send(opened(*nodes) if revision == 1 else amended(revision, *nodes))
        bench.send(*(envelope(node, node, claim={"predicate": predicate}) for node in nodes[-2:]))
    asked = [each["predicate"] for each in bench.records("requests") if each["schemaVersion"] == "recheck-request.v1"]
    assert asked == ["p", "q"]


def test_no_proposal_publishes_before_the_evidence_is_checked():
    bench, sealed = in_flight({"default": {"check_evidence": True}})
    bench.propose(sealed)
    assert losses(bench) == ["stale_seal"]
    verdicts = [("a", "CONFIRMED"), ("b", "SPAN_NOT_FOUND")]
    checked = [{"candidateId": name, "evidenceId": "e", "verdict": verdict} for name, verdict in verdicts]
    check = inspection("evidence-check", sealed, checked=checked)
    assert bench.send({**check, "sealGeneration": 2}, check) == ["STALE_INSPECTION", "ACCEPTED"]
    bench.propose(bench.in_flight.pop())
    assert bench.latest["answers"][0]["rejected"] == [{"claim": "b/c", "reason": "SPAN_NOT_FOUND"}]


def test_silent_detector_delays_publication_for_a_bounded_time_and_may_still_answer():
    bench, sealed = in_flight({"default": {"kind": "narrative"}, "narrative": {"screen": True, "timeout_seconds": 5}})
    bench.merging = True
    bench.wait(5)
    assert [each["screened"] for each in bench.latest["answers"]] == [False, False]
    bench.send(inspection("screening", sealed, model="m", modelVersion="1", edges=[]))
    assert [each["screened"] for each in bench.latest["answers"]] == [True, True]


def test_shadow_run_writes_to_the_shadow_topic_alone():
    bench = Bench()
    bench.send(opened("a", "b", shadow=True), envelope("a"), envelope("b", 2), revocation("from-b"))
    assert bench.story(stream="shadow") == ["UNRESOLVED", "REVOKED", 1]
    assert [bench.records(stream) for stream in ("canonical", "decisions", "requests", "revocations")] == [[]] * 4


def test_freeze_holds_results_back_and_lets_withdrawals_through():
    bench = Bench()
    bench.send(opened("a", "b"), envelope("a"), envelope("b"), control("freeze", freezeId="f"), revocation("from-a"))
    bench.wait(1000)
    assert bench.story() == [1, "REVOKED"]
    bench.send(control("reopening", reopeningId="all", percent=100))
    assert bench.story() == [1, "REVOKED", 1]


def test_reopening_admits_a_growing_share_of_runs():
    bench = Bench()
    bench.send(control("freeze", freezeId="f"))
    for number in range(100):
        bench.send(opened("a", run=f"r{number}"), envelope("a", run=f"r{number}"))
    bench.send(control("reopening", reopeningId="some", percent=30))
    assert 15 < len(bench.records("canonical")) < 45
    bench.send(control("reopening", reopeningId="all", percent=100))
    assert [each["resultVersion"] for each in bench.records("canonical")] == [1] * 100


def test_policy_freezes_promotion_on_its_stated_anomaly():
    bench = Bench({"freeze": {"window_runs": 2, "unresolved_share": 0.5}})
    for run, second_value in zip("pqstu", [1, 2, 2, 2, 1], strict=True):
        bench.send(opened("a", "b", run=run), envelope("a", run=run), envelope("b", second_value, run=run))
    assert [each["runId"] for each in bench.records("canonical")] == list("pqst")
    assert "2 of 2 answers were unresolved" in bench.records("control")[0]["reason"]
