"""The Faust apps: grouping and arbitration, and one app for each kind of inspection.

Their agents are functions of one sealed set, so at-least-once is enough. Faust also reads the sets of aborted
transactions; the registrar's compare-and-set refuses what is made of those. If a set is dropped here, the registrar
sends it again.
"""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import faust
import msgspec
from aiokafka.errors import KafkaError

from claimseal.merging import Grouping, arbitrate, group
from claimseal.records.admission import to_wire
from claimseal.records.sealed import MERGE_VERSION, InspectionKind, decode_sealed_set
from claimseal.records.signatures import Signer
from claimseal.runners.inspectors import Inspector
from claimseal.runners.kafka.connection import Connection
from claimseal.runners.kafka.topics import MESSAGE_BYTES, Topic

STOP_SECONDS = 10
INLINE_BYTES = 128 << 10
"""A larger set is merged in a thread, so that the registrars and their heartbeats go on meanwhile."""

log = logging.getLogger(__name__)
_Result = TypeVar("_Result")


class _Grouped(NamedTuple):
    grouping: Grouping
    message: Any


async def serve(make_app: Callable[[], faust.App]) -> None:
    """Run an app until cancelled. If it crashes, raise, so that the worker starts another."""
    app = make_app()
    app.finalize()
    starting = asyncio.ensure_future(app.start())
    try:
        await asyncio.shield(starting)
        await app.wait()
        raise KafkaError(f"Faust stopped: {app.crash_reason!r}")
    finally:
        await asyncio.wait([starting], timeout=STOP_SECONDS)
        await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=STOP_SECONDS)


def merger_app(connection: Connection, folder: Path, session_seconds: float) -> faust.App:
    app = _app(connection, "mergers", folder, session_seconds)
    grouped: Any = app.channel(maxsize=32)

    async def grouping(stream: Any) -> None:
        async for event in stream.events():
            message = event.message
            if found := await _attempt(_group, message.value, message):
                await grouped.put(_Grouped(found, message))

    async def arbitration(stream: Any) -> None:
        async for found, message in stream:
            if proposal := await _attempt(_arbitrate, found, message):
                await _send(app, connection.topic(Topic.PROPOSALS), message.partition, message.key, proposal)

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

    def inspect(data: bytes) -> bytes | None:
        sealed = decode_sealed_set(data)
        return to_wire(inspector(sealed), signer) if kind in sealed.seal.awaits else None

    async def inspection(stream: Any) -> None:
        async for event in stream.events():
            if record := await _attempt(inspect, event.message.value, event.message, blocks=True):
                await _send(app, connection.topic(Topic.CONTROL), 0, event.message.key, record)

    app.agent(_topic(app, connection, Topic.INSPECTIONS), name=f"{kind} inspection")(inspection)
    return app


def _group(data: bytes) -> Grouping | None:
    sealed = decode_sealed_set(data)
    return group(sealed) if sealed.seal.merge_version == MERGE_VERSION else None  # else it is another release's


def _arbitrate(grouping: Grouping) -> bytes:
    return msgspec.json.encode(arbitrate(grouping))


async def _attempt(work: Callable[[Any], _Result], given: Any, message: Any, *, blocks: bool = False) -> _Result | None:
    """An agent that raised would be restarted, and would lose the sets queued behind this one."""
    try:
        if blocks or len(message.value) > INLINE_BYTES:
            return await asyncio.to_thread(work, given)
        return work(given)
    except Exception:
        run_id = (message.key or b"").decode(errors="replace")
        log.exception("dropped the sealed set of run %r", run_id, extra={"run_id": run_id})
        return None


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
        producer_compression_type="lz4",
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
