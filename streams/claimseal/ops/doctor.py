"""Whether a cluster is fit to run the pipeline. It reads, and changes nothing."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Literal

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import for_code

from claimseal.errors import ClaimsealError
from claimseal.records.base import Written
from claimseal.runners.kafka import topics
from claimseal.runners.kafka.client import connect
from claimseal.runners.kafka.connection import Connection
from claimseal.runners.kafka.membership import GROUP
from claimseal.runners.kafka.topics import DAY_MS, FOREVER, TopicState
from claimseal.runners.port import Topic
from claimseal.runners.restore import partitions_of

_KEPT_FOR_EVER = (Topic.JOURNAL, Topic.CANONICAL, Topic.DECISIONS, Topic.REVOCATIONS, Topic.CONTROL)
_SHORT_RETENTION_DAYS = 7


class Finding(Written, frozen=True):
    check: Literal["kafka", "topics", "partitions", "replication", "retention", "workers"]
    verdict: Literal["ok", "warning", "failed"]
    detail: str


async def examine(connection: Connection) -> AsyncIterator[Finding]:
    """Stops at a failure that leaves nothing more to examine."""
    try:
        async with connection.reached(), connection.admin() as admin:
            brokers = len((await admin.describe_cluster())["brokers"])
            yield Finding("kafka", "ok", f"{connection.bootstrap} answers; brokers: {brokers}")
            states = await topics.describe(admin, connection)
            for finding in _topics(connection, states):
                yield finding
            if len(states) < len(Topic):
                return
            yield await _partitions(connection, states[Topic.RUNS].partitions)
            yield _replication(states)
            yield await _retention(connection, states)
            yield await _workers(admin, connection)
    except ClaimsealError as error:
        yield Finding("kafka", "failed", str(error))


def _topics(connection: Connection, states: dict[Topic, TopicState]) -> Iterator[Finding]:
    if not states:
        yield Finding("topics", "failed", str(topics.missing(connection, "*")))
        return
    problems = list(topics.problems(states))
    for problem in problems:
        mend = "; run `claimseal topics apply`" * bool(problem.setting or problem.topic not in states)
        yield Finding("topics", "failed", f"{connection.topic(problem.topic)} {problem.detail}{mend}")
    if not problems:
        yield Finding("topics", "ok", f"all {len(states)} under {connection.prefix} have the settings that they need")


async def _partitions(connection: Connection, count: int) -> Finding:
    async with connect(connection) as client, contextlib.aclosing(client.read(Topic.RUNS)) as changes:
        first = await anext(changes, None)
    if first and partitions_of(first) != count:
        detail = f"the topics have {count}, but the runs were placed among {partitions_of(first)}; use another --prefix"
        return Finding("partitions", "failed", detail)
    return Finding("partitions", "ok", f"{count}, so up to {count} workers can share the runs")


def _replication(states: dict[Topic, TopicState]) -> Finding:
    replicas = min(state.replicas for state in states.values())
    if replicas < 3:
        return Finding("replication", "warning", f"replicas: {replicas}; use three brokers for what must not be lost")
    return Finding("replication", "ok", f"replicas: {replicas}")


async def _retention(connection: Connection, states: dict[Topic, TopicState]) -> Finding:
    """A setting that was mended afterwards still shows in where a topic starts."""
    places = [TopicPartition(connection.topic(t), each) for t in _KEPT_FOR_EVER for each in range(states[t].partitions)]
    async with connection.consumer() as consumer:
        starts = await consumer.beginning_offsets(places)
    if cut := sorted({place.topic for place, start in starts.items() if start}):
        return Finding("retention", "failed", f"the first records of {', '.join(cut)} have been deleted")
    kept = (states[topic].settings[f"retention.{unit}"] for topic in _KEPT_FOR_EVER for unit in ("ms", "bytes"))
    if any(int(setting) != FOREVER for setting in kept):
        return Finding("retention", "failed", "the audit trail is whole, but is set to expire")
    input_ms = int(states[Topic.CANDIDATES].settings["retention.ms"])
    input_kept = "for ever" if input_ms == FOREVER else f"for {input_ms / DAY_MS:.3g} days"
    if 0 <= input_ms < _SHORT_RETENTION_DAYS * DAY_MS:
        return Finding("retention", "warning", f"candidates are kept {input_kept}, so a longer outage would lose input")
    return Finding("retention", "ok", f"the audit trail is whole and kept for ever; candidates are kept {input_kept}")


async def _workers(admin: AIOKafkaAdminClient, connection: Connection) -> Finding:
    (response,) = await admin.describe_consumer_groups([connection.topic(GROUP)])
    code, _, state, _, _, members, *_ = response.groups[0]
    if code:
        return Finding("workers", "warning", f"cannot describe their group: {for_code(code).__name__}")
    if not members:
        return Finding("workers", "warning", "no registrar is running; start `claimseal worker`")
    return Finding("workers", "ok" if state == "Stable" else "warning", f"registrars: {len(members)}; group {state}")
