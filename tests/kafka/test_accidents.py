"""Operators' mistakes on a real broker. The registrar carries on rightly, or stops and `doctor` says the same."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from claimseal import Client
from claimseal.errors import ClaimsealError
from claimseal.kafka import doctor, topics
from claimseal.kafka.broker import Cluster
from claimseal.kafka.connection import Connection
from claimseal.kafka.topic_ids import TopicIds
from claimseal.kafka.worker import KafkaWorker
from claimseal.merging import merge_set
from claimseal.registrar.batch import Observer
from claimseal.registrar.clock import wall_ms
from claimseal.registrar.ports import Topic
from claimseal.registrar.store import Checkpoint, LocalCopy
from tests.builders import envelope, opened, revocation
from tests.kafka.harness import PATIENCE_SECONDS, Pipeline, Workers, fresh_pipeline
from tests.kafka.stepping import receipts, register

SOURCE = "https://retracted.example/"


@pytest.fixture
def pipeline(bootstrap):
    with fresh_pipeline(bootstrap, partitions=1) as fresh:
        yield fresh


async def merged(sets):
    return list(map(merge_set, sets))


def run(name):
    return [opened("a", run=name), envelope("a", 100, SOURCE, run=name)]


def serve(pipeline, *records, store=None, **options):
    pipeline.send(*records)
    return register(pipeline, receipts(len(records)), store, shortcut=merged, **options)


def trim(pipeline, name, offset):
    place = TopicPartition(pipeline.connection.topic(name), 0)
    pipeline.administer(lambda admin: admin.delete_records({place: RecordsToDelete(offset)}))


def table_file(pipeline, data_dir):
    (data_dir / "worker-1").mkdir(parents=True)
    return data_dir / "worker-1" / f"{pipeline.connection.topic('runs')}-0.sqlite"


def failures(pipeline):
    async def examine():
        return [each.detail async for each in doctor.examine(pipeline.connection) if each.verdict == "failed"]

    return asyncio.run(examine())


def stops(pipeline, saying, store=None, **options):
    """The two may name different moments for --accept-loss-before."""
    with pytest.raises(ClaimsealError, match=saying) as stop:
        register(pipeline, lambda seen: True, store, **options)
    assert [said.partition("--accept")[0] for said in failures(pipeline)] == [str(stop.value).partition("--accept")[0]]


def journalled_losses(pipeline):
    return [entry["record"] for entry in pipeline.read("journal") if entry["step"] == "loss"]


@pytest.mark.parametrize("name", ["control", "runs", "canonical", pytest.param("journal", marks=pytest.mark.slow)])
def test_no_flag_goes_on_past_a_lost_topic_that_holds_history(pipeline, name):
    store = LocalCopy()
    serve(pipeline, revocation("unrelated.example"), *run("r"), store=store)
    pipeline.make_again(name)
    pipeline.send(revocation(SOURCE, name="first"), revocation(SOURCE, name="second"))

    flags = {"skip_expired": True, "accept_loss_before_ms": wall_ms()}
    stops(pipeline, f"^{name} .*re-created.*claimseal restore", store, **flags)
    if name == "runs":
        assert store.citing("producer:a") == ["r"]
        stops(pipeline, "^runs .*re-created", **flags)


def test_no_reader_takes_a_journal_that_was_made_again_for_an_empty_history(pipeline, claimseal):
    serve(pipeline, *run("r"))
    claimseal("status", env=pipeline.environment)
    pipeline.make_again("journal")

    for command in ("status", "facts --index new.sqlite", "export new.jsonl"):
        said = claimseal(command, 2, env=pipeline.environment).stderr
        assert "journal is empty though results have been published" in said
    assert not Path("new.jsonl").exists()


def test_status_does_not_call_a_revocation_on_a_new_control_topic_applied(pipeline, claimseal):
    serve(pipeline, revocation("https://a.example/", name="a"), revocation("https://b.example/", name="b"))
    assert "Lag: none" in claimseal("status", env=pipeline.environment).stdout
    pipeline.make_again("control")
    pipeline.send(revocation(SOURCE))

    said = claimseal("status", env=pipeline.environment).stdout

    assert "Stopped: control ends before" in said
    assert "Lag: none" not in said


def no_reader_takes_the_results_for_whole(pipeline, claimseal):
    for command in ("watch", "watch --no-follow"):
        assert "it was re-created" in claimseal(command, 2, env=pipeline.environment).stderr
    with Client(kafka=pipeline.connection) as client, pytest.raises(ClaimsealError, match=r"canonical .* re-created"):
        client.latest()


def test_a_result_that_reached_the_new_topic_before_the_worker_stopped_does_not_pass_for_all(pipeline, claimseal):
    serve(pipeline, *run("first"), *run("second"))
    _, last = pipeline.messages("canonical")
    pipeline.make_again("canonical")
    pipeline.call(lambda client: client.publish(Topic.CANONICAL, [(last.key, last.value)]))

    no_reader_takes_the_results_for_whole(pipeline, claimseal)


def test_results_that_were_lost_are_an_error_to_read_and_an_export_says_that_it_lacks_them(pipeline, claimseal):
    serve(pipeline, *run("r"))
    assert "lacks" not in claimseal("export whole.jsonl", env=pipeline.environment).stderr
    pipeline.make_again("canonical")

    no_reader_takes_the_results_for_whole(pipeline, claimseal)
    assert "lacks 1 of the results" in claimseal("export new.jsonl", env=pipeline.environment).stderr
    assert "lacks 1 of its results" in claimseal("export whole.jsonl", 2, env=pipeline.environment).stderr


@pytest.mark.slow
def test_a_broker_with_no_topic_ids_still_shows_that_another_record_stands_at_a_position(pipeline, monkeypatch):
    async def no_ids(ids, consumer):
        return dict.fromkeys(Topic, "")

    monkeypatch.setattr(TopicIds, "_ask", no_ids)
    serve(pipeline, revocation("unrelated.example"))
    pipeline.make_again("control")
    pipeline.send(revocation(SOURCE, name="first"), revocation(SOURCE, name="second"))

    stops(pipeline, "^control is not the topic")


@pytest.mark.slow
def test_topics_that_were_copied_to_other_offsets_are_refused(pipeline, bootstrap):
    serve(pipeline, revocation("unrelated.example"), *run("r"))

    async def copy(messages, name, to):
        async with to.producer() as producer:
            for each in messages:
                await producer.send(to.topic(name), each.value, each.key, 0, headers=list(each.headers))

    with fresh_pipeline(bootstrap, partitions=1) as mirror:
        for name in ("control", "candidates", "runs", "journal", "canonical", "decisions"):
            asyncio.run(copy(pipeline.messages(name), name, mirror.connection))
        stops(mirror, "^control is not the topic .*copied to other offsets.*claimseal restore")


def test_a_table_that_is_ahead_of_kafka_is_kept_and_stops_every_worker_until_the_loss_is_accepted(pipeline):
    store = LocalCopy()
    serve(pipeline, revocation(SOURCE), store=store)
    before = store.checkpoint
    pipeline.make_again(*Topic)

    for copy in (store, store, None):
        stops(pipeline, "the log has lost history.*has been kept", copy, accept_loss_before_ms=before.time_ms - 1)
    assert store.checkpoint == before
    serve(pipeline, *run("r"), store=store, accept_loss_before_ms=wall_ms())

    assert [loss["cause"] for loss in journalled_losses(pipeline)] == ["rolled_back"]
    assert failures(pipeline) == []


def test_a_worker_checks_its_tables_before_the_group_can_give_their_partitions_to_another(pipeline, tmp_path):
    with contextlib.closing(LocalCopy(table_file(pipeline, tmp_path))) as store:
        store.write([], Checkpoint(b"1@1", 7, wall_ms()))
    joined = []
    observer = Observer()
    observer.joined = lambda *assignment: joined.append(assignment)

    with pytest.raises(ClaimsealError, match="the log has lost history"):
        asyncio.run(KafkaWorker(pipeline.connection, tmp_path, ["registrar"], observer=observer).serve())

    assert joined == []
    assert "the log has lost history" in failures(pipeline)[0]


def test_the_local_copy_of_release_0_1_0_is_kept_if_kafka_lacks_what_it_holds(pipeline, tmp_path):
    kept = Path(__file__).parents[1] / "released/0.1.0-rich/table.sqlite"
    path = shutil.copyfile(kept, tmp_path / "table.sqlite")

    with contextlib.closing(LocalCopy(path)) as store:
        stops(pipeline, "table.sqlite holds changes", store)

    assert path.read_bytes() == kept.read_bytes()


@pytest.mark.slow
def test_a_broker_that_was_restored_from_a_backup_does_not_bring_a_revoked_source_back(java, tmp_path):
    with Cluster(tmp_path / "kafka") as cluster:
        [node], pipeline = cluster.nodes, Pipeline(Connection(cluster.bootstrap), 1)

        def while_stopped(action):
            node.stop()
            action()
            node.start()
            node.wait_until_listening()

        def put_back():
            shutil.rmtree(node.folder / "data")
            (tmp_path / "backup").rename(node.folder / "data")

        asyncio.run(topics.apply(pipeline.connection, 1))
        with Workers(pipeline, tmp_path) as start_worker:
            worker = start_worker()
            pipeline.submit(*run("r"))
            while_stopped(lambda: shutil.copytree(node.folder / "data", tmp_path / "backup"))
            pipeline.submit(revocation(SOURCE))
            while_stopped(put_back)

            assert worker.process.wait(PATIENCE_SECONDS) == 2
            assert "the log has lost history" in worker.log
            assert start_worker().process.wait(PATIENCE_SECONDS) == 2
        [said] = failures(pipeline)
        assert said.partition("--accept")[0] in worker.log
        with contextlib.closing(sqlite3.connect(next(worker.data_dir.glob("*/*.sqlite")))) as db:
            [(body,)] = db.execute("SELECT body FROM rows WHERE kind = 'Revoked' AND item NOT LIKE 'derived:%'")
        assert json.loads(body)["target"]["id"] == SOURCE
        cluster.kill()


def test_candidates_that_expired_unread_are_an_alarm_until_they_are_skipped_which_is_journalled(pipeline, claimseal):
    pipeline.send(opened("a", run="lost"), opened("a", run="kept"))
    trim(pipeline, "candidates", 1)

    stops(pipeline, r"needs offset 0 of candidates.*--skip-expired")

    assert [receipt.run_id for receipt in register(pipeline, receipts(1), skip_expired=True).receipts] == ["kept"]
    assert journalled_losses(pipeline) == [{"topic": "candidates", "cause": "expired", "start": 1, "end": 2}]
    claimseal(["export", "journal.jsonl", *pipeline.flags])
    assert claimseal("verify journal.jsonl").stdout.startswith("OK")


def test_control_that_expired_unread_is_never_skipped(pipeline):
    pipeline.send(revocation(SOURCE))
    trim(pipeline, "control", 1)

    stops(pipeline, "needs offset 0 of control.*claimseal restore", skip_expired=True, accept_loss_before_ms=wall_ms())


def test_topics_that_were_trimmed_up_to_their_positions_carry_on(pipeline):
    serve(pipeline, revocation("unrelated.example"), *run("old"))
    for name in ("candidates", "control", "journal", "canonical"):
        trim(pipeline, name, -1)

    serve(pipeline, *run("new"))

    assert [result["runId"] for result in pipeline.read("canonical")] == ["new"]


def test_a_worker_rebuilds_a_damaged_index_of_sources_and_the_revocation_withdraws(pipeline, start_worker, tmp_path):
    path = table_file(pipeline, tmp_path / "data")
    with contextlib.closing(LocalCopy(path)) as store:
        serve(pipeline, *run("r"), store=store)
    path.write_bytes(path.read_bytes().replace(b"source:retracted", b"source:retractee"))
    assert b"retractee" in path.read_bytes()

    worker = start_worker("--role", "registrar", data_dir=tmp_path / "data")
    pipeline.send(revocation(SOURCE))

    assert pipeline.wait("canonical", 2)[1]["status"] == "REVOKED"
    assert "is damaged, and will be rebuilt" in worker.log
