"""The Faust apps: grouping and arbitration, and one app for each kind of inspection.

Their agents are functions of one sealed set, so at-least-once is enough. Faust also reads the sets of aborted
transactions; the registrar's compare-and-set refuses what is made of those. If a set is dropped here, the registrar
sends it again.
"""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import faust
import msgspec
from aiokafka.errors import KafkaError

from claimseal.errors import ClaimsealError
from claimseal.merging import arbitrate, group
from claimseal.records.admission import to_wire
from claimseal.records.sealed import MERGE_VERSION, InspectionKind, SealedSet
from claimseal.records.signatures import Signer
from claimseal.runners.inspectors import Inspector
from claimseal.runners.kafka.connection import Connection
from claimseal.runners.kafka.topics import MESSAGE_BYTES, Topic
from claimseal.runners.outbox import sets_in

STOP_SECONDS = 10
INLINE_BYTES = 128 << 10

log = logging.getLogger(__name__)
_Given = TypeVar("_Given")
_Result = TypeVar("_Result")


async def serve(make_app: Callable[[], faust.App], started: Callable[[], None]) -> None:
    """Run an app until cancelled. If it crashes, raise, so that the worker starts another."""
    app = make_app()
    app.finalize()
    starting = asyncio.ensure_future(app.start())
    try:
        await asyncio.shield(starting)
        started()
        await app.wait()
        raise KafkaError(f"Faust stopped: {app.crash_reason!r}")
    finally:
        await asyncio.wait([starting], timeout=STOP_SECONDS)
        await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=STOP_SECONDS)


def merger_app(connection: Connection, folder: Path, session_seconds: float) -> faust.App:
    app = _app(connection, "mergers", folder, session_seconds)
    grouped: Any = app.channel(maxsize=4)

    async def grouping(stream: Any) -> None:
        async for event in stream.events():
            sets = [
                (each.seal.run_id, each) for each in _sets(event.message) if each.seal.merge_version == MERGE_VERSION
            ]
            await grouped.put((event.message, await _merge(group, sets, event.message)))

    async def arbitration(stream: Any) -> None:
        async for message, groupings in stream:
            for run_id, proposal in await _merge(arbitrate, groupings, message):
                data = msgspec.json.encode(proposal)
                await _send(app, connection.topic(Topic.PROPOSALS), message.partition, run_id.encode(), data)

    app.agent(_topic(app, connection, Topic.SEALED), name="grouping")(grouping)
    app.agent(grouped, name="arbitration")(arbitration)
    return app


def inspector_app(
    connection: Connection,
    folder: Path,
    session_seconds: float,
    kind: InspectionKind,
    inspector: Inspector,
    signer: Signer | None,
) -> faust.App:
    """Each kind has a consumer group of its own, so that workers may differ in the kinds they serve."""
    app = _app(connection, f"inspectors.{kind}", folder, session_seconds)

    async def inspection(stream: Any) -> None:
        async for event in stream.events():
            sets = [(sealed.seal.run_id, sealed) for sealed in _sets(event.message) if kind in sealed.seal.awaits]
            for run_id, record in await asyncio.to_thread(_each, inspector, sets):
                await _send(app, connection.topic(Topic.CONTROL), 0, run_id.encode(), to_wire(record, signer))

    app.agent(_topic(app, connection, Topic.INSPECTIONS), name=f"{kind} inspection")(inspection)
    return app


def _sets(message: Any) -> list[SealedSet]:
    try:
        return sets_in(message.value or b"")
    except (ValueError, RecursionError) as error:
        log.error("passed over %s[%d]@%d: %s", message.topic, message.partition, message.offset, error)
        return []


async def _merge(
    stage: Callable[[_Given], _Result], runs: list[tuple[str, _Given]], message: Any
) -> list[tuple[str, _Result]]:
    """A large set is merged in a thread, so that the registrars and their heartbeats go on meanwhile."""
    if runs and len(message.value) > len(runs) * INLINE_BYTES:
        return await asyncio.to_thread(_each, stage, runs)
    return _each(stage, runs)


def _each(work: Callable[[_Given], _Result], runs: list[tuple[str, _Given]]) -> list[tuple[str, _Result]]:
    """An agent that raised would be restarted, and would lose the sets queued behind the one at fault."""
    results = []
    for run_id, given in runs:
        try:
            results.append((run_id, work(given)))
        except ClaimsealError as outage:
            log.warning("run %r will be tried again: %s", run_id, outage, extra={"run_id": run_id})
        except Exception:
            log.exception("failed on the sealed set of run %r", run_id, extra={"run_id": run_id})
    return results


async def _send(app: faust.App, topic: str, partition: int, key: bytes, value: bytes) -> None:
    """Queue the record without waiting for the broker, so that those which follow share its request."""

    def report(sent: "asyncio.Future[Any]") -> None:
        if not sent.cancelled() and sent.exception():
            log.error("could not write to %s: %r", topic, sent.exception())

    sent: Any = await app.producer.send(topic, key, value, partition, None, None)
    sent.add_done_callback(report)


def _topic(app: faust.App, connection: Connection, topic: Topic) -> Any:
    return app.topic(connection.topic(topic), key_serializer="raw", value_serializer="raw")


def _app(connection: Connection, group_name: str, folder: Path, session_seconds: float) -> faust.App:
    return faust.App(
        connection.topic(group_name),
        loop=asyncio.get_running_loop(),
        broker=[f"kafka://{address.strip()}" for address in connection.bootstrap.split(",")],
        broker_credentials=_credentials(connection),
        broker_client_id="claimseal",
        broker_session_timeout=session_seconds,
        broker_heartbeat_interval=min(session_seconds / 3, 1),
        broker_request_timeout=max(session_seconds, 70),
        consumer_auto_offset_reset="earliest",
        datadir=folder,
        producer_compression_type="zstd",
        producer_max_batch_size=1 << 20,
        producer_max_request_size=MESSAGE_BYTES,
        producer_request_timeout=30,
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,  # it would listen on every interface
    )


def _credentials(connection: Connection) -> Any:
    if connection.sasl_username:
        return faust.SASLCredentials(
            username=connection.sasl_username,
            password=connection.sasl_password,
            mechanism=connection.sasl_mechanism,
            ssl_context=connection.ssl_context,
        )
    return faust.SSLCredentials(connection.ssl_context) if connection.ssl_context else None
