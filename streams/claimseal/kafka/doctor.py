"""Whether a cluster is fit to run the pipeline. It reads, and changes nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import for_code

from claimseal.errors import ClaimsealError
from claimseal.journal.archive import offset_key
from claimseal.kafka import topics
from claimseal.kafka.client import connect
from claimseal.kafka.connection import Connection
from claimseal.kafka.log import open_log
from claimseal.kafka.membership import GROUP
from claimseal.kafka.topic_ids import TopicIds
from claimseal.kafka.topics import DAY_MS, FOREVER, TopicState
from claimseal.records.restore import UNFINISHED
from claimseal.registrar import continuity
from claimseal.registrar.archive_pointer import is_marked_as_restoring, read_pointer
from claimseal.registrar.checks import CheckResult, check_sqlite
from claimseal.registrar.facts_lag import why_facts_may_be_stale
from claimseal.registrar.ports import WORKER_TOPICS, Topic
from claimseal.registrar.restore import partitions_of
from claimseal.wire.codec import Codec

_KEPT_FOR_EVER = (Topic.JOURNAL, Topic.CANONICAL, Topic.DECISIONS, Topic.REVOCATIONS, Topic.CONTROL)
_SHORT_RETENTION_DAYS = 7
_PARTITIONS_AT_ONCE = 8


async def examine(connection: Connection) -> AsyncIterator[CheckResult]:
    """Stops at a failure that leaves nothing more to examine."""
    yield check_sqlite()
    try:
        async with connection.reached(), connection.admin() as admin:
            brokers = len((await admin.describe_cluster())["brokers"])
            yield CheckResult("kafka", "ok", f"{connection.bootstrap} answers; brokers: {brokers}")
            states = await topics.describe(admin, connection)
            for finding in _topics(connection, states):
                yield finding
            if not states.keys() >= set(WORKER_TOPICS):
                return
            count = states[Topic.RUNS].partitions
            yield _replication(states)
            if all(state.partitions == count for topic, state in states.items() if topic is not Topic.CONTROL):
                yield await _partitions(connection, count)
                for finding in (history := await _history(connection, count)):
                    yield finding
                if history[0].verdict == "ok":  # or else it would call a new and empty topic whole
                    yield await _retention(connection, states)
                for finding in (*await _transactions(connection), *await _facts(connection)):
                    yield finding
            yield await _workers(admin, connection)
    except ClaimsealError as error:
        yield CheckResult("kafka", "failed", str(error))


def _topics(connection: Connection, states: dict[Topic, TopicState]) -> Iterator[CheckResult]:
    if not states:
        yield CheckResult("topics", "failed", str(topics.missing(connection, "*")))
        return
    problems = list(topics.problems(states))
    for problem in problems:
        fix = "; run `claimseal topics apply`" * bool(problem.setting or problem.topic not in states)
        yield CheckResult("topics", "failed", f"{connection.topic(problem.topic)} {problem.detail}{fix}")
    if not problems:
        yield from (CheckResult("topics", "warning", note) for note in topics.notes(states))
        yield CheckResult(
            "topics", "ok", f"all {len(states)} under {connection.prefix} have the settings that they need"
        )


async def _partitions(connection: Connection, count: int) -> CheckResult:
    async with connect(connection) as client, contextlib.aclosing(client.read(Topic.RUNS)) as changes:
        first = await anext(changes, None)
    if first and partitions_of(first) != count:
        detail = f"the topics have {count}, but the runs were placed among {partitions_of(first)}"
        return CheckResult("partitions", "failed", f"{detail}; `claimseal restore` them under another --prefix")
    return CheckResult("partitions", "ok", f"{count}, so up to {count} workers can share the runs")


def _replication(states: dict[Topic, TopicState]) -> CheckResult:
    replicas = min(state.replicas for state in states.values())
    if replicas < 3:
        return CheckResult(
            "replication", "warning", f"replicas: {replicas}; use three brokers for what must not be lost"
        )
    return CheckResult("replication", "ok", f"replicas: {replicas}")


async def _history(connection: Connection, count: int) -> list[CheckResult]:
    """What would stop a worker, in the worker's words."""
    ids, at_once = TopicIds(connection), asyncio.Semaphore(_PARTITIONS_AT_ONCE)
    async with connect(connection) as client:
        ends = await client.ends(Topic.RUNS, committed=True)

    async def explained(partition: int) -> str | None:
        async with at_once, open_log(connection, partition, Codec(), 0, ids) as log:
            return await continuity.diagnose(log, partition, ends[Topic.RUNS, partition])

    details = await asyncio.gather(*map(explained, range(count)))
    return [CheckResult("history", "failed", detail) for detail in details if detail] or [
        CheckResult("history", "ok", "each topic is the one that the registrars knew")
    ]


async def _transactions(connection: Connection) -> list[CheckResult]:
    async with connect(connection) as client:
        hung = await client.hung_transactions()
    return [CheckResult("transactions", "failed", str(each)) for each in hung] or [
        CheckResult("transactions", "ok", "no producer's transaction holds up the input")
    ]


async def _facts(connection: Connection) -> list[CheckResult]:
    """Only where that topic is in use."""
    async with connect(connection) as client:
        is_used = client.has(Topic.FACTS) and any((await client.ends(Topic.FACTS)).values())
        why = is_used and await why_facts_may_be_stale(client)
    return [CheckResult("facts", "warning", why)] if why else []


async def _retention(connection: Connection, states: dict[Topic, TopicState]) -> CheckResult:
    """A setting that was fixed afterwards still shows in where a topic starts."""
    places = [TopicPartition(connection.topic(t), each) for t in _KEPT_FOR_EVER for each in range(states[t].partitions)]
    async with connection.consumer() as consumer:
        starts = await consumer.beginning_offsets(places)
    async with connect(connection) as client:
        if await is_marked_as_restoring(client):
            return CheckResult("retention", "failed", UNFINISHED)
        pointer = await read_pointer(client)
    trimmed = {
        TopicPartition(connection.topic(topic), each): pointer.needed_before.get(offset_key(topic, each), 0)
        for topic in (Topic.JOURNAL, Topic.CANONICAL)
        for each in range(states[topic].partitions)
        if pointer and pointer.needed_before
    }
    # Once the journal has been trimmed, so have the topics that follow from it.
    if cut := sorted({at.topic for at, start in starts.items() if start > trimmed.get(at, start if trimmed else 0)}):
        return CheckResult("retention", "failed", f"the first records of {', '.join(cut)} have been deleted")
    kept = [states[topic].settings.get(f"retention.{unit}") for topic in _KEPT_FOR_EVER for unit in ("ms", "bytes")]
    if any(setting and int(setting) != FOREVER for setting in kept):
        return CheckResult("retention", "failed", "the audit trail is whole, but is set to expire")
    if None in kept:
        return CheckResult(
            "retention", "warning", "the audit trail is whole, but this service does not say for how long"
        )
    input_ms = int(states[Topic.CANDIDATES].settings["retention.ms"])
    input_kept = "for ever" if input_ms == FOREVER else f"for {input_ms / DAY_MS:.3g} days"
    if 0 <= input_ms < _SHORT_RETENTION_DAYS * DAY_MS:
        return CheckResult(
            "retention", "warning", f"candidates are kept {input_kept}, so a longer outage would lose input"
        )
    trail = "is partly in the archive, which is not checked here" if trimmed else "is whole and does not expire"
    return CheckResult("retention", "ok", f"the audit trail {trail}; candidates are kept {input_kept}")


async def _workers(admin: AIOKafkaAdminClient, connection: Connection) -> CheckResult:
    (response,) = await admin.describe_consumer_groups([connection.topic(GROUP)])
    code, _, state, _, _, members, *_ = response.groups[0]
    if code:
        return CheckResult("workers", "warning", f"cannot describe their group: {for_code(code).__name__}")
    if not members:
        return CheckResult("workers", "warning", "no registrar is running; start `claimseal worker`")
    return CheckResult(
        "workers", "ok" if state == "Stable" else "warning", f"registrars: {len(members)}; group {state}"
    )
