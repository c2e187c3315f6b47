import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from claimseal import AsyncClient, ClaimsealError, Client, RecordRefused
from tests.sdk.fleet import PATIENCE, POLICY, hearsay, missing, quote, says, value_of


def test_result_is_of_the_current_generation_once_a_producer_is_added(client, name):
    run = client.open_run(name, ["a"])
    says(run.worker("a"), 1, hearsay("rumour"))
    assert value_of(run.result(PATIENCE)) == 1

    task = run.add("b")
    with pytest.raises(TimeoutError, match="has no result"):
        run.result(timeout=0.05)
    says(client.worker(task), 2)
    result = run.result(PATIENCE)
    assert (value_of(result), result.result_version, result.seal_generation) == (2, 2, 2)


def test_adding_a_producer_does_not_wait_again_for_one_that_failed(client, name):
    run = client.open_run(name, ["a", "b"])
    run.worker("a").fail("no network")
    run.add("c")
    says(run.worker("b"), 1)
    says(run.worker("c"), 1)
    assert missing(run.result(PATIENCE)) == {"a": "FAILED"}


def test_retry_shuts_out_the_earlier_attempt(client, name):
    run = client.open_run(name, ["a"])
    zombie = run.worker("a")
    task = run.retry("a")
    assert says(zombie, 1).reason == "STALE_ATTEMPT"
    assert (task.fence, says(client.worker(task), 2).status) == (2, "ACCEPTED")
    assert value_of(run.result(PATIENCE)) == 2


@pytest.mark.parametrize("ending", ["failed", "succeeded", "timed out"])
def test_retry_on_a_sealed_run_gives_exactly_one_more_version(client, name, ending):
    run = client.open_run(name, ["a"])
    {"failed": run.worker("a").fail, "succeeded": lambda: says(run.worker("a"), 1), "timed out": run.seal}[ending]()
    assert run.result(PATIENCE).result_version == 1

    says(client.worker(run.retry("a")), 2)
    result = run.result(PATIENCE)
    assert (value_of(result), result.result_version, result.complete) == (2, 2, True)


def test_deadline_fires_while_the_orchestrator_waits(client, name):
    run = client.open_run(name, optional=["slow"], optional_deadline_seconds=1)
    assert missing(run.result(PATIENCE)) == {"slow": "TIMED_OUT"}
    assert says(run.worker("slow"), 1).reason == "LATE"


def test_deadline_that_passed_unwatched_makes_a_worker_late(local):
    run = local.open_run("r", ["a"], required_deadline_seconds=0)
    assert says(run.worker("a"), 1).reason == "LATE"


def test_result_after_a_revocation_never_rests_on_the_source(client, name):
    run = client.open_run(name, ["a", "b"])
    says(run.worker("a"), 1, quote(name))
    says(run.worker("b"), 2, hearsay("rumour"))
    assert value_of(run.result(PATIENCE)) == 1

    assert client.revoke(name, reason="forged") == client.revoke(name, reason="forged")
    result = run.result(PATIENCE)
    assert (value_of(result), result.result_version) == (2, 3)
    assert run.task("a").source_epoch == 1


def test_recheck_task_asks_the_tied_question_and_its_answer_settles_it(client, name):
    run = client.open_run(name, ["a", "b"])
    question = {"scope": {"region": "EU"}, "window": {"from": "2025-01-01", "to": "2025-04-01"}}
    says(run.worker("a"), 1, **question)
    says(run.worker("b"), 2, **question)

    (task,) = run.rechecks(PATIENCE)
    assert [each.value for each in task.recheck.alternatives] == [1, 2]
    with client.worker(task) as worker:
        worker.answer(2, quote("second look"))
    (answer,) = run.result(PATIENCE).answers
    assert (answer.value, answer.rejected[0].reason) == (2, "RECHECKED")
    assert run.rechecks(PATIENCE) == []


def test_recheck_that_fails_is_not_asked_again_and_leaves_the_run_complete(local):
    run = local.open_run("r", ["a", "b"])
    says(run.worker("a"), 1)
    says(run.worker("b"), 2)
    local.worker(*run.rechecks(0)).fail()
    assert run.rechecks(0) == []
    assert (run.result(0).complete, value_of(run.result(0))) == (True, None)


def test_repeating_an_orchestrators_calls_changes_nothing(client, name):
    def script():
        run = client.open_run(name, ["a"])
        run.worker("a").fail()
        says(client.worker(run.retry("a")), 1)
        says(client.worker(run.add("b")), 1)
        return run.result(PATIENCE)

    first = script()
    assert (script(), first.complete) == (first, True)


def test_run_id_used_for_another_plan_is_refused(client, name):
    client.open_run(name, ["a"])
    with pytest.raises(RecordRefused, match=r"ID_REUSED.*use a new id"):
        client.open_run(name, ["b"])


def test_report_presents_the_latest_version(client, name):
    run = client.open_run(name, ["a", "b"])
    says(run.worker("a"), 111, quote(name))
    says(run.worker("b"), 222, hearsay("rumour"))
    client.revoke(name, reason="forged")
    report = run.synthesize(timeout=PATIENCE)
    assert report.result_digest == run.result(0).result_digest
    assert "222" in report.markdown


def test_threads_share_a_client_and_a_run(client, name):
    run = client.open_run(name, ["last"])
    with ThreadPoolExecutor(8) as pool:
        waiting = pool.submit(run.result, PATIENCE)
        receipts = list(pool.map(lambda number: says(client.worker(run.add(f"w{number}")), 7), range(24)))
        says(run.worker("last"), 7)
        assert {receipt.status for receipt in receipts} == {"ACCEPTED"}
        assert waiting.result().answers[0].support == 25


def test_many_runs_are_in_flight_on_one_async_client(kafka, name):
    async def work(run, node, value):
        async with run.worker(node) as worker:
            await asyncio.sleep(0)
            worker.claim("vantage", "price", value, quote(node))

    async def one(client, number):
        run = await client.open_run(f"{name}-{number}", ["a", "b"])
        result, *_ = await asyncio.gather(run.result(PATIENCE), work(run, "a", number), work(run, "b", number))
        return value_of(result)

    async def fleet():
        async with AsyncClient(kafka, policy=POLICY, timeout=PATIENCE) as client:
            return await asyncio.gather(*(one(client, number) for number in range(100)))

    assert asyncio.run(fleet()) == list(range(100))


def test_blocking_client_works_inside_a_running_loop(kafka, name):
    async def cell():
        with Client(kafka, policy=POLICY, timeout=PATIENCE) as client:
            run = client.open_run(name, ["a"])
            says(run.worker("a"), 5)
            return run.result(PATIENCE)

    assert value_of(asyncio.run(cell())) == 5


def test_closing_a_client_wakes_those_who_wait_and_leaves_no_thread(client, name):
    run = client.open_run(name, ["a"])
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run.result)
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        client.close()
        with pytest.raises(ClaimsealError, match="the client is closed"):
            waiting.result(PATIENCE)
    for thread in threading.enumerate():
        if thread.name == "claimseal":
            thread.join(PATIENCE)
            assert not thread.is_alive()


def test_in_process_run_starts_no_thread(local, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", None)
    run = local.open_run("r", ["a"], required_deadline_seconds=60)
    says(run.worker("a"), 1)
    assert value_of(run.result()) == 1


def test_slips_are_named(local):
    run = local.open_run("r", ["archive"])
    with pytest.raises(ClaimsealError, match='did you mean "archive"'):
        run.task("archives")
    with pytest.raises(ClaimsealError, match="call `retry`"):
        run.add("archive")
    with pytest.raises(TimeoutError, match=r'waits for \["archive"]'):
        run.result(0)
    with pytest.raises(TypeError, match="policy="):
        Client(POLICY)
    with pytest.raises(TypeError, match="list of names"):
        local.open_run("s", "archive")
    with pytest.raises(ClaimsealError, match='"scout" is not published'):
        Client().open_run("s", ["a"], policy="scout")


def test_refused_addition_leaves_the_run_as_it_was(local):
    run = local.open_run("r", ["a"])
    with pytest.raises(RecordRefused, match="role"):
        run.add("b", role="boss")
    says(local.worker(run.add("c")), 1)
    says(run.worker("a"), 1)
    assert run.result(0).complete
