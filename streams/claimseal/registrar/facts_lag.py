"""Noticing that nothing writes the topic of facts any more, from when it and `canonical` were last written."""

import asyncio
import contextlib

from claimseal.records.times import from_ms
from claimseal.registrar.client_port import LogClient, Offsets
from claimseal.registrar.clock import wall_ms
from claimseal.registrar.ports import Topic

FOLLOW_SECONDS = 5
"""How long a result's facts may take to reach the topic."""
_POLL_SECONDS = 0.2
_LAST_OFFSETS = 3
"""Enough to hold a record, though transaction markers take offsets too."""


async def why_facts_may_be_stale(client: LogClient, wait_seconds: float = FOLLOW_SECONDS) -> str | None:
    """It cannot be sure, since a result need not change any fact."""
    try:
        async with asyncio.timeout(wait_seconds):
            result_ms = await _last_written_ms(client, Topic.CANONICAL, await client.ends(Topic.CANONICAL))
    except TimeoutError:  # a dead worker's transaction is still open
        return None
    ends = await client.ends(Topic.FACTS)
    fact_ms = await _last_written_ms(client, Topic.FACTS, ends)
    if result_ms <= fact_ms:
        return None
    give_up_ms = min(result_ms, wall_ms()) + wait_seconds * 1000
    while wall_ms() < give_up_ms:
        await asyncio.sleep(_POLL_SECONDS)
        if await client.ends(Topic.FACTS) != ends:
            return None
    since = f" since {from_ms(fact_ms)}" if fact_ms else ""
    return (
        f"results have been published{since}, but no fact has. Unless they changed none, the facts are out of date: "
        "is `claimseal index --follow` running?"
    )


async def _last_written_ms(client: LogClient, topic: Topic, ends: Offsets) -> int:
    """0 if it is empty."""
    if not any(ends.values()):
        return 0
    start = {place: max(end - _LAST_OFFSETS, 0) for place, end in ends.items()}
    async with contextlib.aclosing(client.read(topic, start=start)) as messages:
        return max([message.time_ms async for message in messages], default=0)
