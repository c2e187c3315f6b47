import pytest

from tests.builders import amended, control, envelope, opened, published, revocation
from tests.runs.bench import Bench


def rollback(version):
    return control("rollback", rollbackId=f"to-{version}", runId="r", toVersion=version)


def twice_answered():
    bench = Bench()
    bench.send(opened("a"), envelope("a"), amended(2, "b"), envelope("b", 2))
    return bench


def test_rollback_republishes_the_same_digest_as_a_higher_version_even_under_a_freeze():
    bench = twice_answered()
    bench.send(control("freeze", freezeId="f"), rollback(1))
    assert bench.story() == [1, 2, 1]
    assert bench.latest["rolledBackTo"] == 1
    assert bench.latest["resultDigest"] == bench.records("canonical")[0]["resultDigest"]


def test_what_was_rolled_away_does_not_return_with_the_next_revocation():
    bench = twice_answered()
    bench.send(rollback(1), revocation("from-a"))
    assert bench.story() == [1, 2, 1, "REVOKED", "UNAVAILABLE"]


@pytest.mark.parametrize(
    "changes", [[revocation("from-a")], [published({"name": "new"}), amended(3, "b", policy="new")]]
)
def test_version_that_no_longer_holds_is_not_republished(changes):
    bench = twice_answered()
    bench.send(*changes, rollback(1))
    assert bench.story()[-2:] == ["REVOKED", 2]


def test_rollback_never_turns_a_conflict_into_an_answer():
    bench = Bench()
    bench.send(opened("a"), envelope("a"), amended(2, "a", "b"), envelope("b", 2, claim={"validFrom": "2025-01-01"}))
    assert bench.send(rollback(1), rollback(7)) == ["HIDES_CONFLICT", "UNKNOWN_VERSION"]
    assert len(bench.story()) == 2
