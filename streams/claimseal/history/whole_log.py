"""Reading a topic from its first record: from the archive, and then from the log."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Collection, Iterable

import msgspec

from claimseal.errors import ClaimsealError
from claimseal.journal.archive import Archive, ArchiveChanged, offset_key
from claimseal.registrar.archive_pointer import ArchivePointer, read_pointer
from claimseal.registrar.client_port import LogClient, Offsets
from claimseal.registrar.ports import ARCHIVED_TOPICS, Message, Topic

_COMMITS_WITH = {Topic.JOURNAL: Topic.CANONICAL, Topic.CANONICAL: Topic.DECISIONS}
"""No record of the second topic commits without one of the first."""


class WholeLog:
    """It looks for the archive once, so that all its reads agree. Make one for each task."""

    def __init__(self, client: LogClient) -> None:
        self._client = client
        self._pointer: ArchivePointer | msgspec.UnsetType | None = msgspec.UNSET
        self._archive: Archive | None = None

    async def read(
        self,
        *topics: Topic,
        follow: bool = False,
        start: Offsets | None = None,
        partition: int | None = None,
        may_be_lost: bool = False,
    ) -> AsyncGenerator[Message]:
        """As `LogClient.read`. The archive is opened only if the log no longer has what is wanted.

        It raises for a topic that was re-created, unless that `may_be_lost`.
        """
        if self._pointer is msgspec.UNSET:
            self._pointer = await read_pointer(self._client)
        offsets, pointer = dict(start or {}), self._pointer
        partitions = range(self._client.partitions) if partition is None else [partition]
        places = [(topic, each) for topic in topics if topic in ARCHIVED_TOPICS for each in partitions]
        for place in places:
            if pointer and offsets.get(place, 0) < pointer.needed_before.get(offset_key(*place), 0):
                held = self._archive = self._archive or await asyncio.to_thread(_open, pointer)
                async for message in self._archived(held, *place, offsets.get(place, 0)):
                    yield message
                offsets[place] = max(held.end(*place), offsets.get(place, 0))
        if not (any(offsets.values()) or may_be_lost):
            await self._check_before_reading(topics, follow, partition)
        messages = self._client.read(*topics, follow=follow, start=offsets, partition=partition)
        is_empty, archived = True, {self._client.topic_name(topic): topic for topic, _ in places}
        reached = dict(offsets)
        async with contextlib.aclosing(messages):
            async for message in messages:
                is_empty = False
                if of := archived.get(message.topic):
                    offset, reached[of, message.partition] = reached.get((of, message.partition), 0), message.offset + 1
                    if message.offset > offset + self._client.commit_offsets:
                        async for missed in self._trimmed_meanwhile(of, message.partition, offset, message.offset):
                            yield missed
                yield message
        if is_empty and not may_be_lost:
            await self._check_not_lost(topics)
        # No later record may have come to show that some were trimmed. A gap in the journal shows by itself.
        unchained = [place for place in places if place[0] is not Topic.JOURNAL]
        now = await read_pointer(self._client) if unchained else None
        if now and any(offsets.get(place, 0) < now.needed_before.get(offset_key(*place), 0) for place in unchained):
            raise ArchiveChanged(now.url)

    async def _trimmed_meanwhile(self, topic: Topic, partition: int, start: int, end: int) -> AsyncGenerator[Message]:
        """The log passes over what is trimmed under a reader. Other gaps are aborted, expired or split records."""
        pointer = await read_pointer(self._client)
        if pointer and start < pointer.needed_before.get(offset_key(topic, partition), 0):
            async for message in self._archived(await asyncio.to_thread(_open, pointer), topic, partition, start):
                if message.offset >= end:
                    return
                yield message

    async def _check_before_reading(self, topics: Collection[Topic], follow: bool, partition: int | None) -> None:
        if follow:
            await self._check_not_lost(topics)
        if Topic.CANONICAL in topics and partition is None:
            await self._check_first_result()

    async def _check_not_lost(self, topics: Iterable[Topic]) -> None:
        """Or a reader would report no results, no runs and no freeze."""
        client = self._client
        for topic in topics:
            witness = _COMMITS_WITH.get(topic)
            if not (witness and client.has(witness) and await self._is_unwritten(topic)):
                continue
            async with contextlib.aclosing(client.read(witness)) as messages:
                has_published = await anext(messages, None) is not None
            if has_published and await self._is_unwritten(topic):  # the first result may have just committed
                raise ClaimsealError(
                    f"{client.topic_name(topic)} is empty though results have been published: it was re-created. "
                    "`claimseal doctor` says what to do."
                )

    async def _check_first_result(self) -> None:
        """A worker writes to a re-created topic for a moment before it stops, and those results would pass for all."""
        client, decision = self._client, None
        with contextlib.suppress(ClaimsealError):  # a consumer need not have the right to read them
            async with contextlib.aclosing(client.read(Topic.DECISIONS)) as messages:
                decision = await anext(messages, None)
        if decision is None or await self._is_trimmed(decision.partition):
            return
        async with contextlib.aclosing(client.read(Topic.CANONICAL, partition=decision.partition)) as messages:
            async for result in messages:
                if result.key == decision.key:
                    return
        if not await self._is_trimmed(decision.partition):  # not since the first look either
            raise ClaimsealError(
                f"{client.topic_name(Topic.CANONICAL)} lacks results that have been published: it was re-created. "
                "`claimseal doctor` says what to do."
            )

    async def _is_trimmed(self, partition: int) -> bool:
        return any((await self._client.starts(Topic.CANONICAL, partition=partition)).values())

    async def _is_unwritten(self, topic: Topic) -> bool:
        return not any((await self._client.ends(topic)).values())

    async def _archived(self, held: Archive, topic: Topic, partition: int, offset: int) -> AsyncGenerator[Message]:
        name = self._client.topic_name(topic)
        for segment in held.segments(topic, partition):
            for each in await asyncio.to_thread(held.read, segment) if segment.end > offset else ():
                if each.offset >= offset:
                    yield Message(name, partition, each.offset, each.time_ms, each.key, each.value, each.headers)


def _open(pointer: ArchivePointer) -> Archive:
    try:
        held = Archive.open(pointer.url)
    except ClaimsealError as error:
        advice = "The deployment's older history is there. If it has moved, run `claimseal archive --to` its new place"
        raise ClaimsealError(f"{error}. {advice}.") from error
    if not held.reaches(pointer.needed_before):
        raise ClaimsealError(f"the archive at {held.url} ends before the log starts; put its newest copy back")
    return held
