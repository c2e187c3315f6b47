import pytest

from claimseal.records.times import from_ms
from tests.builders import PAST, amended, approval, control, envelope, opened, revocation
from tests.runs.bench import Bench


def tied(**predicate):
    bench = Bench({"default": predicate})
    bench.send(opened("a", "b", "c"), envelope("a"), envelope("b", 2), envelope("c", 3))
    return bench


def approve_for_a_minute(bench, claim):
    return bench.send(approval(bench.latest, claim, expires=from_ms(bench.now_ms + 60_000)))


def test_approval_publishes_the_next_version_and_its_expiry_withdraws_it():
    bench = tied(kind="security")
    assert [each["highRisk"] for each in bench.records("requests")] == [True]
    assert approve_for_a_minute(bench, "b/c") == ["ACCEPTED"]
    bench.wait(59)
    assert bench.story() == ["UNRESOLVED", 2]
    bench.wait(1)
    assert bench.story() == ["UNRESOLVED", 2, "REVOKED", "UNRESOLVED"]


@pytest.mark.parametrize("hold", [amended(2, "a", "b", "c", "d"), control("freeze", freezeId="f")])
def test_expiry_revokes_the_result_when_no_new_version_can_replace_it(hold):
    bench = tied()
    approve_for_a_minute(bench, "b/c")
    bench.send(hold)
    bench.wait(60)
    assert bench.story() == ["UNRESOLVED", 2, "REVOKED"]


@pytest.mark.parametrize("change", [revocation("from-c"), amended(2, "a", "b"), amended(2, "a", "b", "c", "d")])
def test_approval_of_a_run_that_has_moved_on_is_stale(change):
    bench = tied()
    seen = bench.latest
    bench.send(change)
    assert bench.send(approval(seen, "a/c")) == ["STALE_APPROVAL"]


def test_approval_lapses_when_an_epoch_advances():
    bench = tied()
    bench.send(approval(bench.latest, "a/c"), revocation("from-c"))
    assert bench.story() == ["UNRESOLVED", 1, "REVOKED", "UNRESOLVED"]
    assert bench.machine.next_alarms_ms() == (None, None)


def test_approval_must_be_unexpired_and_name_a_live_claim():
    bench = tied()
    bench.send(revocation("from-c"))
    refused = [approval(bench.latest, "a/c", expires=PAST), approval(bench.latest, "c/c")]
    assert bench.send(*refused) == ["STALE_APPROVAL", "UNKNOWN_CLAIM"]


def test_one_person_cannot_be_two_approvers():
    bench = tied(approvers=2)
    seen = bench.latest
    bench.send(approval(seen, "a/c", "first"), approval(seen, "a/c", "First ", expires="2099-01-01"))
    assert set(bench.story()) == {"UNRESOLVED"}
    bench.send(approval(seen, "a/c", "second"))
    assert bench.story()[-1] == 1
