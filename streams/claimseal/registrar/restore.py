"""Writing a table's changelog, and bringing a local copy up to its end.

A copy may be caught up only from a changelog that holds all that the copy does. Offsets cannot show that, since a
broker that was restored from a backup uses them again. So each record names its writer's term, and the first record of
a term names where the term before it ended.
"""

import logging
from collections.abc import AsyncGenerator, Callable, Sequence

from claimseal.records.journal import Loss
from claimseal.registrar.ports import Log, Message, Outgoing, TakeOverAgain, Topic
from claimseal.registrar.store import Checkpoint, LocalCopy, RowChange
from claimseal.runs.rows import PARTITION, Halt, RowKey, decode_key, encode_key

TABLE_HEADER = "table"
"""On every changelog record. It tells this table from one that had the same topic name, here or elsewhere."""
TERM_HEADER = "term"
FOLLOWS_HEADER = "follows"

TOMBSTONE_RETENTION_MS = 7 * 86_400_000
_SKEW_MS = 3_600_000
"""More than any two brokers' clocks differ."""
_WAIT_MS = 20

logger = logging.getLogger(__name__)


class RestoreFellShort(TakeOverAgain):
    """The changelog went on past the end that Kafka named."""


class CopyAhead(Exception):
    """The local copy holds changes that the changelog lacks, unless `end` is stale. The copy is untouched."""

    def __init__(self, store: LocalCopy, checkpoint: Checkpoint, end: int) -> None:
        self.end = end
        self._table_id = checkpoint.table_id
        loss = Loss(Topic.RUNS, "rolled_back", checkpoint.last_offset + 1, end=end, kept_in=store.name)
        self.halt = Halt(loss, checkpoint.appended_ms or checkpoint.time_ms)

    def table_id(self, partitions: int) -> bytes:
        """The copy's, but topics that were re-created can have another partition count."""
        return b"%d@%b" % (partitions, _created(self._table_id))


class Term:
    """One owner's time as the writer of a changelog."""

    def __init__(self, partition: int, table_id: bytes, name: bytes = b"") -> None:
        self._partition, self._table_id, self._name = partition, table_id, name
        self._headers = ((TABLE_HEADER, table_id), (TERM_HEADER, name))

    def record(self, change: RowChange) -> Outgoing:
        return Outgoing(Topic.RUNS, self._partition, encode_key(change.key), change.body, self._headers)

    def first_record(self, last: Checkpoint | None) -> Outgoing:
        """A tombstone for a key that is never used again, so compaction keeps it for a week and then drops it."""
        key = encode_key(RowKey(PARTITION, "Term", self._name.decode()))
        follows = b"%b/%d" % (last.term, last.last_offset) if last else b""
        return Outgoing(Topic.RUNS, self._partition, key, None, (*self._headers, (FOLLOWS_HEADER, follows)))

    def checkpoint(self, last_offset: int, now_ms: int) -> Checkpoint:
        return Checkpoint(self._table_id, last_offset, now_ms, self._name, now_ms)


def new_table_id(partitions: int, now_ms: int) -> bytes:
    return f"{partitions}@{now_ms}".encode()


def partitions_of(message: Message) -> int:
    """The partition count under which a changelog record was written."""
    return int((message.header(TABLE_HEADER) or b"0").partition(b"@")[0])


async def restore(log: Log, store: LocalCopy, progress: Callable[[int, int], None], tombstones_kept_ms: int) -> int:
    """Call it after fencing, so that the changelog's end stays the end. Returns that end, for `confirm_end`."""
    start, end = await check_copy(log, store, tombstones_kept_ms)
    checkpoint = store.checkpoint
    time_ms = checkpoint.time_ms if checkpoint else log.now_ms()
    async for messages in read(log, Topic.RUNS, checkpoint.last_offset + 1 if checkpoint else start, end):
        last = messages[-1]
        table_id, term = last.header(TABLE_HEADER) or b"", last.header(TERM_HEADER) or b""
        store.write(_changes(messages), Checkpoint(table_id, last.offset, time_ms, term, last.time_ms))
        if store.wants_saving:
            store.save()
        progress(last.offset + 1, end)
    return end


async def check_copy(log: Log, store: LocalCopy, tombstones_kept_ms: int) -> tuple[int, int]:
    """Empty a copy that cannot be caught up, or raise `CopyAhead`. Returns where the changelog starts and ends."""
    end = (await log.ends([Topic.RUNS]))[Topic.RUNS]
    start = (await log.starts([Topic.RUNS]))[Topic.RUNS]
    oldest_ms = tombstones_kept_ms * 6 // 7  # the rest is for the restore itself
    if store.checkpoint and (why := await _why_unusable(log, store, store.checkpoint, start, end, oldest_ms)):
        logger.warning("the local table %s will be rebuilt: %s", store.name, why)
        store.discard()
    return start, end


def confirm_end(end: int, first_written: int) -> None:
    """Call it before the restored table is used.

    A broker that was paused or cut off names its old end until it hears that it no longer leads. It cannot
    acknowledge a write, so where the first write landed is the true end.
    """
    if first_written > end:
        raise RestoreFellShort(f"the table was restored up to offset {end}, and its changelog ends at {first_written}")


async def read(log: Log, topic: Topic, offset: int, end: int) -> AsyncGenerator[Sequence[Message]]:
    """Committed messages from `offset`, a fetch at a time, up to `end` or a little past it."""
    log.seek({topic: offset})
    while offset < end:  # the last offsets are markers and aborted records, so no message need reach the end
        fetched = (await log.fetch(_WAIT_MS))[topic]
        offset = fetched.next_offset
        if fetched.messages:
            yield fetched.messages


async def first_message(log: Log, topic: Topic, offset: int, end: int) -> Message | None:
    log.seek({topic: offset})
    while offset < end:
        fetched = (await log.fetch(_WAIT_MS))[topic]
        if fetched.messages:
            return fetched.messages[0]
        offset = fetched.next_offset
    return None


async def _why_unusable(
    log: Log, store: LocalCopy, checkpoint: Checkpoint, start: int, end: int, oldest_ms: int
) -> str | None:
    is_within = start <= checkpoint.last_offset < end
    first = await first_message(log, Topic.RUNS, checkpoint.last_offset if is_within else start, end)
    if first and _created(first.header(TABLE_HEADER) or b"") != _created(checkpoint.table_id):
        return "it is a copy of another table"
    now_ms = log.now_ms()
    is_ahead = checkpoint.last_offset >= end
    if is_within and checkpoint.term and now_ms - checkpoint.appended_ms < oldest_ms:
        is_ahead = not _follows(first, checkpoint)
    elif is_within and checkpoint.term:  # compaction may have dropped the records that link the terms
        nearest = await _last_before(log, start, checkpoint.last_offset), first
        is_ahead = any(each and _overwrites(each, checkpoint) for each in nearest)
    if is_ahead:
        raise CopyAhead(store, checkpoint, end)
    if not is_within or first is None or now_ms - checkpoint.time_ms >= oldest_ms:
        return "it is too far behind"
    return None if store.is_in_current_format else "another release wrote it"


def _follows(first: Message | None, checkpoint: Checkpoint) -> bool:
    """`first` is the copy's last record; or, after compaction, a later one of that term, or the next term's first."""
    if first is None:
        return False
    term, _, last_offset = (first.header(FOLLOWS_HEADER) or b"").rpartition(b"/")
    is_next_term = term == checkpoint.term and int(last_offset) >= checkpoint.last_offset
    return is_next_term or first.header(TERM_HEADER) == checkpoint.term


def _overwrites(message: Message, checkpoint: Checkpoint) -> bool:
    """Whether its term held an offset that the copy's term did, or it stands before the copy's last and came after."""
    if (term := message.header(TERM_HEADER) or b"") == checkpoint.term:
        return False
    if (_first_offset(term) if term else message.offset) > checkpoint.last_offset:
        return False
    return message.offset >= _first_offset(checkpoint.term) or message.time_ms > checkpoint.appended_ms + _SKEW_MS


async def _last_before(log: Log, start: int, end: int) -> Message | None:
    span = 16
    while True:
        last = None
        async for messages in read(log, Topic.RUNS, max(end - span, start), end):
            last = next((each for each in reversed(messages) if each.offset < end), last)
        if last or end - span <= start:
            return last
        span *= 16


def term_name(first_offset: int, now_ms: int) -> bytes:
    return f"{first_offset}@{now_ms}".encode()


def _first_offset(term: bytes) -> int:
    return int(term.partition(b"@")[0])


def _created(table_id: bytes) -> bytes:
    return table_id.partition(b"@")[2]


def _changes(messages: Sequence[Message]) -> list[RowChange]:
    latest = {message.key: message.value for message in messages}
    return [RowChange(decode_key(key or b""), body) for key, body in latest.items()]
