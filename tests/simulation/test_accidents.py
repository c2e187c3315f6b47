"""Accidents that need an exact order of events. `accidents.py` strikes the seeds with the rest."""

import asyncio

import pytest
from msgspec.structs import replace

from claimseal.operations import erasure
from claimseal.registrar.batch import Options
from claimseal.registrar.ports import DAY_MS, Topic
from claimseal.runs.partitioning import partition_of
from tests.builders import envelope, opened, revocation
from tests.simulation import archivist, reruns
from tests.simulation.accidents import diagnosis
from tests.simulation.broker import COMMITTED
from tests.simulation.registrars import Host
from tests.simulation.stage import PARTITIONS, Stage

HOME = partition_of("r", PARTITIONS)


def restart(stage, **options):
    """Both partitions, on an empty disk."""
    for owner in stage.owners:
        owner.shut_down()
        owner.start_on(Host(Options(grace_ms=100, **options)))
    stage.run_until(lambda: all(owner.stopped or owner.has_caught_up for owner in stage.owners))


def as_release_0_1_0_wrote_it(stage):
    """Its changelog has no marks and no terms."""
    for owner in stage.owners:
        owner.shut_down()
        log = stage.world.broker.logs[Topic.RUNS, owner.partition]
        for offset, (message, _) in enumerate(log):
            if message:
                is_new = b'"TopicMarks"' in message.key or b'"Term"' in message.key
                log[offset] = (None if is_new else replace(message, headers=message.headers[:1]), COMMITTED)


@pytest.fixture
def stage():
    stage = Stage()
    stage.send(opened("a"), envelope("a", 1, "wire.example"))
    stage.publish("r")
    return stage


def test_a_table_of_release_0_1_0_carries_on_and_from_then_on_knows_its_topics(stage):
    as_release_0_1_0_wrote_it(stage)
    assert diagnosis(stage.owners[HOME]) is None
    restart(stage)
    stage.send(revocation("wire.example"))
    assert stage.course("r")[:2] == ["PUBLISHED", "REVOCATION"]

    stage.world.broker.make_again(Topic.CANONICAL)
    restart(stage)
    assert stage.owners[HOME].stopped.startswith("canonical is not the topic")


@pytest.mark.parametrize("topic", [Topic.JOURNAL, Topic.CANDIDATES])
def test_a_table_of_release_0_1_0_notices_a_topic_that_is_shorter_than_it_was(stage, topic):
    as_release_0_1_0_wrote_it(stage)
    stage.world.broker.make_again(topic)
    restart(stage)

    assert stage.owners[HOME].stopped.startswith(f"{topic} is not the topic")


def test_a_journal_that_lost_its_end_and_kept_its_id_is_noticed(stage):
    log = stage.world.broker.logs[Topic.JOURNAL, HOME]
    del log[len(log) // 2 :]
    restart(stage)

    assert stage.owners[HOME].stopped.startswith("journal is not the topic")


def test_a_topic_that_was_made_again_empty_is_read_from_its_start_after_any_later_restart(stage):
    stage.world.broker.make_again(Topic.CANDIDATES)
    restart(stage, accept_loss_before_ms=stage.world.now_ms())
    stage.append(opened("a"), opened("a"), opened("a"))
    restart(stage)

    assert stage.verdicts(runId="r") == ["ACCEPTED"] * 2 + ["DUPLICATE"] * 3


def test_a_flag_that_was_left_on_accepts_no_later_loss(stage):
    flag = {"accept_loss_before_ms": stage.world.now_ms()}
    for is_later in (False, True):
        stage.world.broker.make_again(Topic.CANDIDATES)
        restart(stage, **flag)
        assert [bool(owner.stopped) for owner in stage.owners] == [is_later] * PARTITIONS


def test_what_is_skipped_in_the_middle_of_a_sweep_replays(stage):
    owner = stage.owners[HOME]
    stage.host.options = Options(grace_ms=100, batch_steps=1)
    owner.kill()
    stage.append(revocation("wire.example"))
    stage.run_until(lambda: any(entry.get("channel") == "control" for entry in stage.history.journal[HOME]))
    owner.shut_down()
    stage.append(opened("a"))
    stage.world.broker.starts[Topic.CANDIDATES, HOME] = 3
    restart(stage, skip_expired=True)

    steps = [entry["step"] for entry in stage.history.journal[HOME]]
    assert steps[steps.index("loss") + 1] == "sweep"
    assert reruns.replay(stage.history) == []


@pytest.mark.parametrize("past", [1, 2, 10])
@pytest.mark.parametrize("idle", ["before", "after"])
@pytest.mark.parametrize("is_rolled_back", [True, False])
def test_a_copy_that_is_over_a_week_old_still_shows_what_the_broker_lost(stage, is_rolled_back, idle, past):
    world, owner = stage.world, stage.owners[HOME]
    backup = world.broker.backup()
    stage.send(revocation("wire.example"))
    host, last_offset = owner.host, owner.registrar.store.checkpoint.last_offset
    for each in stage.owners:
        each.shut_down()
    if is_rolled_back:
        world.broker.restore(backup)
    world.jumped_ms += 8 * DAY_MS * (idle == "before")
    restart(stage)
    while len(world.broker.logs[Topic.RUNS, HOME]) <= last_offset + past:
        stage.send(opened("a"))
    owner.shut_down()
    world.jumped_ms += 8 * DAY_MS * (idle == "after")
    world.broker.compact(HOME, world.now_ms() - 7 * DAY_MS)

    owner.start_on(host)
    stage.run_until(lambda: owner.stopped or owner.has_caught_up)

    assert ("the log has lost history" in (owner.stopped or "")) == is_rolled_back


def test_an_erasure_does_not_wait_for_proposals_that_were_deleted_meanwhile(stage, tmp_path):
    client = archivist.Client(stage.world, tmp_path)
    ends = asyncio.run(client.ends(Topic.PROPOSALS))
    assert any(ends.values())
    stage.world.broker.make_again(Topic.PROPOSALS)
    restart(stage)

    assert asyncio.run(erasure._applied(client, ends, 5))
