"""The few places where claimseal reaches into aiokafka. pyproject.toml pins the minor version that they suit."""

import asyncio
import contextlib
from typing import Any

from aiokafka.consumer.fetcher import Fetcher, PartitionRecords
from aiokafka.errors import KafkaError
from aiokafka.producer import sender
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

CLOSE_SECONDS = 5

_fetcher_close = Fetcher.close


def apply() -> None:
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    Fetcher.close = _close_fetcher
    # A transaction that closely follows another is told to wait until the markers are written, which takes a
    # millisecond or two. aiokafka would wait 20.
    sender.BACKOFF_OVERRIDE = 0.002


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """Compaction can empty a marker's batch. aiokafka raises there for ever; Java's client reads on, as this does."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


async def _close_fetcher(fetcher: Any) -> None:
    """It cancels a fetch that waits to be retried, and lets that escape, which leaves the consumer half closed."""
    for task in fetcher._pending_tasks:
        task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await _fetcher_close(fetcher)


async def close(client: Any) -> None:
    """Close a client in bounded time. A producer's own `stop` waits for ever on a broker that is gone."""
    stopping = asyncio.ensure_future(client.stop() if hasattr(client, "stop") else client.close())
    await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
    while not stopping.done():  # it swallows a cancellation in order to wait for its requests
        stopping.cancel()
        await asyncio.wait([stopping], timeout=0.1)
    with contextlib.suppress(KafkaError, asyncio.CancelledError):
        stopping.result()
    if hasattr(client, "_sender"):
        if task := client._sender.sender_task:
            task.cancel()
        await client.client.close()
