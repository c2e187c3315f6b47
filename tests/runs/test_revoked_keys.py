"""A revoked key's reviews and inspections. Its candidates are in test_signatures."""

import contextlib

import pytest

from claimseal.journal.replay import replayed
from claimseal.records.times import from_ms
from claimseal.registrar.store import Checkpoint, LocalCopy, changes_of
from tests.builders import amended, approval, control, envelope, opened, published, review, revocation
from tests.runs.bench import START_MS, Bench
from tests.runs.test_publication import inspection
from tests.runs.test_signatures import KEYS, ROLES, guarded, keyring, signed
from tests.runs.test_upgrade import OldBench, entries

STOLEN = signed(revocation("approver", "key"), "operator")


def disputed(bench):
    bench.send(signed(envelope("a"), "a"), signed(envelope("b", 2), "b"))
    return bench


def approved(bench, **fields):
    assert disputed(bench).send(signed(approval(bench.latest, "a/c", **fields), "approver")) == ["ACCEPTED"]
    return bench


def cite_version_two(bench):
    bench.send(signed(opened("a", run="next"), "boss"), signed(envelope("a", 5, "result:r@2", run="next"), "a"))


def test_approved_answer_is_withdrawn_and_so_is_what_cites_it():
    bench = approved(guarded())
    cite_version_two(bench)
    bench.send(STOLEN)
    assert bench.story() == ["UNRESOLVED", 1, "REVOKED", "UNRESOLVED"]
    assert bench.story("next") == [5, "REVOKED", "UNAVAILABLE"]


def test_rejected_claim_comes_back():
    bench = disputed(guarded())
    bench.send(signed(review(bench.latest, "reject_claim", "a/c"), "approver"), STOLEN)
    assert bench.story() == ["UNRESOLVED", 2, "REVOKED", "UNRESOLVED"]


def test_version_whose_approval_has_expired_is_revoked_as_a_source():
    bench = approved(guarded(), expires=from_ms(START_MS + 1000))
    cite_version_two(bench)
    bench.wait(2)
    before = bench.story()
    bench.send(STOLEN)
    assert bench.story() == before
    assert bench.story("next") == [5, "REVOKED", "UNAVAILABLE"]


def test_approval_that_a_freeze_held_back_never_publishes():
    bench = disputed(guarded())
    bench.send(signed(control("freeze", freezeId="f"), "operator"))
    bench.send(signed(approval(bench.latest, "a/c"), "approver"), STOLEN)
    bench.send(signed(control("reopening", reopeningId="o", percent=100), "operator"))
    assert bench.story() == ["UNRESOLVED", "UNRESOLVED"]


def test_run_that_is_open_again_does_not_take_the_approval_into_its_next_set():
    bench = disputed(guarded())
    bench.merging = False
    bench.send(signed(approval(bench.latest, "a/c"), "approver"), signed(amended(2, "a", "b", "c"), "boss"), STOLEN)
    bench.merging = True
    bench.send(signed(amended(3, "a", "b"), "boss"))
    assert bench.story() == ["UNRESOLVED", "UNRESOLVED"]


def test_another_key_leaves_the_approval_alone():
    bench = approved(guarded())
    bench.send(signed(revocation("stranger", "key"), "operator"))
    assert bench.story() == ["UNRESOLVED", 1]


def test_key_revoked_in_one_run_cannot_approve_there_again():
    bench = approved(guarded())
    bench.send(signed(revocation("approver", "key", runId="r"), "operator"))
    assert bench.send(signed(approval(bench.latest, "a/c"), "approver")) == ["BAD_SIGNATURE"]
    assert bench.story() == ["UNRESOLVED", 1, "REVOKED", "UNRESOLVED"]


def screened_by_a_stranger():
    bench = Bench(signer=KEYS["worker"])
    policy = {"default": {"kind": "narrative"}, "narrative": {"screen": True}}
    bench.send(published(policy | keyring(**ROLES, worker="worker", stranger="worker")))
    bench.send(signed(opened("a"), "boss"), signed(envelope("a", "It rained."), "a"))
    return bench, screen(bench, "stranger")


def screen(bench, key):
    record = inspection("screening", bench.in_flight.pop(), model="m", modelVersion="1", edges=[])
    return bench.send(signed(record, key))


def test_inspection_is_made_again():
    bench, verdicts = screened_by_a_stranger()
    bench.send(signed(revocation("stranger", "key"), "operator"))
    assert verdicts + screen(bench, "worker") == ["ACCEPTED"] * 2
    assert bench.story() == ["It rained.", "REVOKED", "It rained."]


def test_no_rollback_returns_to_its_inspection():
    bench, _ = screened_by_a_stranger()
    bench.send(signed(amended(2, "a", "b"), "boss"), signed(envelope("b", "It poured."), "b"))
    screen(bench, "worker")
    bench.send(signed(revocation("stranger", "key"), "operator"))
    assert bench.latest["resultVersion"] == 2
    bench.send(signed(control("rollback", rollbackId="back", runId="r", toVersion=1), "operator"))
    assert [each.get("reason") for each in bench.records("canonical")[2:]] == ["STALE_ROLLBACK", None]


@pytest.mark.parametrize("as_bytes", [False, True], ids=["written", "restored"])
def test_finished_run_is_found_in_the_local_copy(as_bytes):
    with contextlib.closing(LocalCopy()) as store:
        bench = approved(guarded(store=store))
        changes = [each._replace(row=None) if as_bytes else each for each in changes_of(bench.machine.table)]
        store.write(changes, Checkpoint(b"", 0, START_MS))
        bench.machine.table.committed()
        bench.send(STOLEN)
    assert bench.story() == ["UNRESOLVED", 1, "REVOKED", "UNRESOLVED"]


def test_upgrade_withdraws_the_approval_that_the_old_release_left_in_force():
    bench = OldBench()
    bench.send(published(keyring(**ROLES, worker="worker")), signed(opened("a", "b"), "boss"))
    approved(bench).send(STOLEN)
    assert bench.story() == ["UNRESOLVED", 1]
    bench.upgrade()
    assert bench.story() == ["UNRESOLVED", 1, "REVOKED", "UNRESOLVED"]
    assert replayed(entries(bench)).machines[0].state.run("r").result_version == 4
