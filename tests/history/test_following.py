"""The index on a live log, the topic of facts, and the SDK."""

import asyncio
import contextlib
import json
import shutil
import subprocess
import sys

import pytest

from claimseal import AsyncClient, ClaimsealError, Client, Connection, Evidence
from claimseal.embedded import EmbeddedStore
from claimseal.history import following
from claimseal.history.facts import publishing
from claimseal.history.facts.queries import FactQuery
from claimseal.history.following import Follower
from claimseal.history.journals import LogJournal
from claimseal.history.reader import History
from claimseal.kafka import topics
from claimseal.kafka.broker import free_port
from tests.builders import erasure, revocation, says
from tests.history.journals import ceo, run
from tests.kafka.harness import PATIENCE_SECONDS, eventually, fresh_store

MONDAY, TUESDAY = run("monday", ceo("Alice", "mon.example")), run("tuesday", ceo("Bob", "tue.example"))


def on_topic(pipeline):
    """Each fact's last record, as compaction leaves it."""
    return list({each.key: each.value and json.loads(each.value) for each in pipeline.messages("facts")}.values())


def test_on_kafka_a_deployment_without_the_topic_gets_it_and_the_follower_fills_it(
    pipeline, start_worker, claimseal, postgres, caplog
):
    connection, flags = pipeline.connection, " ".join(pipeline.flags)
    pipeline.administer(lambda admin: admin.delete_topics([connection.topic("facts")]))
    start_worker()
    pipeline.submit(*MONDAY)
    pipeline.wait("canonical")
    assert "topics apply" in claimseal(f"index --follow {flags}", status=2).stderr
    assert asyncio.run(topics.apply(connection))["facts"].settings["cleanup.policy"] == "compact"
    with Client(connection) as client:
        assert list(client.fact_updates()) == []
    assert "index --follow" in caplog.text

    command = [sys.executable, "-m", "claimseal", "index", "--follow", "--index", postgres, *pipeline.flags]
    with subprocess.Popen(command) as follower, Client(connection, index=postgres) as client:
        try:
            pipeline.wait("facts")
            updates = client.fact_updates(follow=True)
            assert next(updates).fact.value == "Alice"
            pipeline.submit(*TUESDAY)
            bob = next(updates).fact
            assert (bob.value, [(each.source, each.quote) for each in bob.evidence]) == ("Bob", [("tue.example", None)])
            assert client.facts("acme")[0].evidence[0].quote == "Bob leads it"
            client.revoke("tue.example", reason="a namesake")
            alice = next(update.fact for update in updates if update.fact.value)
            assert (alice.value, alice.cause.reason) == ("Alice", "a namesake")
            updates.close()
        finally:
            follower.terminate()
        assert follower.wait(PATIENCE_SECONDS) == 0
    assert [fact["value"] for fact in claimseal(f"facts --json {flags}").records()] == ["Alice"]


def test_on_kafka_readers_and_doctor_warn_once_the_follower_has_stopped(
    pipeline, start_worker, claimseal, caplog, monkeypatch
):
    def warnings():
        return [record.message for record in caplog.records if "no fact has" in record.message]

    monkeypatch.setattr("claimseal.sdk.on_log._FACTS_CHECK_SECONDS", 0.1)
    start_worker()
    pipeline.submit(*MONDAY)
    pipeline.wait("canonical")
    Follower(History(LogJournal(pipeline.connection), index="kept.sqlite"), publish=True).catch_up()
    with Client(pipeline.connection) as client, contextlib.closing(client.fact_updates(follow=True)) as updates:
        assert next(updates).fact.value == "Alice"
        assert "no fact has" not in claimseal("doctor", env=pipeline.environment).stdout
        assert warnings() == []
        client.revoke("mon.example", reason="a namesake")
        eventually(warnings)
    caplog.clear()
    with Client(pipeline.connection) as client:
        assert [update.fact.value for update in client.fact_updates()] == ["Alice"]
    assert warnings()
    assert "no fact has" in claimseal("doctor", env=pipeline.environment).stdout


def test_an_index_gives_no_answer_when_its_log_cannot_be_reached(store, claimseal):
    store.submit(*MONDAY)
    assert "Alice" in claimseal(f"facts --store {store.folder} --index kept.sqlite").stdout
    for command in ("facts --csv", "status", "approve", "explain monday", "audit", "revoke s --dry-run"):
        assert claimseal(f"{command} --bootstrap 127.0.0.1:{free_port()} --index kept.sqlite", status=2).stdout == ""


def test_the_default_index_of_kafka_is_in_the_users_cache_and_one_for_each_deployment(monkeypatch, tmp_path):
    monkeypatch.delenv("CLAIMSEAL_INDEX_DIR")
    monkeypatch.setattr("claimseal.kafka.connection.user_cache_path", lambda name: tmp_path / name)
    deployments = [Connection("127.0.0.1:1"), Connection("127.0.0.1:2"), Connection("127.0.0.1:1", prefix="other.")]
    assert len({History(LogJournal(each)).database.name for each in deployments}) == 3
    assert {path.stat().st_mode & 0o77 for path in (tmp_path / "claimseal/index").iterdir()} == {0}


def test_a_default_index_is_rebuilt_for_a_new_deployment_and_a_named_one_refuses_it(store, claimseal, tmp_path):
    store.submit(*MONDAY)
    claimseal(f"index --store {store.folder} --index named.sqlite")
    (other := fresh_store(tmp_path / "other")).submit(*TUESDAY)
    with History(LogJournal(store.connection), index="named.sqlite").database.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy("named.sqlite", other.connection.index_path)
    assert "another journal" in claimseal(f"facts --store {other.folder} --index named.sqlite", status=2).stderr
    rebuilt = claimseal(f"facts --store {other.folder} --json")
    assert ([fact["value"] for fact in rebuilt.records()], "rebuilt" in rebuilt.stderr) == (["Bob"], True)
    assert "no store" in claimseal("facts --store mistyped", status=2).stderr
    assert not EmbeddedStore(tmp_path / "mistyped").folder.exists()


def test_an_index_built_from_an_export_goes_on_from_the_log(store, claimseal):
    store.submit(*MONDAY)
    claimseal(f"export j.jsonl --store {store.folder}")
    claimseal("index -f j.jsonl --index kept.sqlite")
    store.submit(*TUESDAY)
    assert [
        fact["value"] for fact in claimseal(f"facts --store {store.folder} --index kept.sqlite --json").records()
    ] == ["Bob"]


def test_a_change_that_a_reader_indexed_is_still_published_and_a_dropped_fact_is_deleted(store):
    history = History(LogJournal(store.connection))
    store.submit(*MONDAY)
    assert [fact.value for fact in history.facts(FactQuery())] == ["Alice"]
    for _ in range(2):
        Follower(history, publish=True).catch_up()
    assert [fact["value"] for fact in store.read("facts")] == ["Alice"]
    store.submit(erasure(runs=["monday"]))
    Follower(history, publish=True).catch_up()
    assert on_topic(store) == [None]


def test_a_published_fact_has_no_value_that_time_would_change_and_fits_the_topic(store, monkeypatch):
    monkeypatch.setattr(publishing, "FACT_BYTES", 5000)
    ends, began = ceo("Alice", "a", validTo="2100-01-01"), says(1, "s", predicate="began", validFrom="2000-01-01")
    store.submit(*run("r", ends, began, says("x" * 5000, "s", predicate="long")))
    with Client(store=store.folder) as client:
        assert {each.fact.predicate: each.fact.value for each in client.fact_updates()} == {
            "ceo": "Alice",
            "began": 1,
            "long": None,
        }
    found = {fact["predicate"]: (fact.get("value"), fact.get("truncated")) for fact in on_topic(store)}
    assert found == {"ceo": (None, None), "began": (1, None), "long": (None, True)}


def test_a_follower_goes_on_after_the_index_is_rebuilt_under_it(store, monkeypatch):
    monkeypatch.setattr(following, "RETRY_SECONDS", 0)
    store.submit(*MONDAY)
    history = History(LogJournal(store.connection))
    with (follower := Follower(history, publish=True)).running():
        eventually(lambda: follower.is_current)
        history.rebuild()
        store.submit(*TUESDAY)
        eventually(lambda: on_topic(store)[0]["value"] == "Bob")


@pytest.fixture(params=["in-process", "store"])
def options(request, tmp_path):
    return {"store": tmp_path / "store"} if request.param == "store" else {}


def test_the_sdk_gives_facts_their_changes_and_explanations(options):
    def settled(value):
        return eventually(lambda: [fact for fact in client.facts("acme", "ceo") if fact.value == value])

    with Client(**options) as client:
        assert client.facts() == list(client.fact_updates()) == []
        for record in (*MONDAY, *TUESDAY):
            client.send(record)
        [bob] = settled("Bob")
        updates = client.fact_updates(follow=True)
        assert next(updates).fact.value == "Bob"
        client.send(revocation("tue.example"))
        assert next(each.fact.value for each in updates if each.fact.value) == "Alice"
        updates.close()
        settled("Alice")
        assert client.facts(at="2020-01-01") == []
        assert [fact.value for fact in client.facts(history=True)] == ["Alice", "Bob", None, "Alice"]
        [explanation] = client.explain("tuesday", "CEO", version=1)
        assert (explanation.answer.value, explanation.claims[0].evidence[0].span) == (bob.value, "Bob leads it")
        with pytest.raises(ClaimsealError, match='there is no run "friday"'):
            client.explain("friday")
        with pytest.raises(ClaimsealError, match="with a time zone"):
            client.facts(at="yesterday")


def test_the_async_sdk_does_too(options):
    async def main():
        async with AsyncClient(**options) as client:
            opened = await client.open_run("r", ["a"])
            async with opened.worker("a") as worker:
                worker.claim("acme", "ceo", "Alice", Evidence("mon.example", kind="primary_quote"))
            await opened.result()
            [fact], [explanation] = await client.facts("acme"), await client.explain(opened)
            return fact.value, explanation.answer.value, [each.fact.value async for each in client.fact_updates()]

    assert asyncio.run(main()) == ("Alice", "Alice", ["Alice"])
