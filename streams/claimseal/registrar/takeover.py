"""Becoming the only writer of a partition, with a table that is up to date and topics that are the ones it knew."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from claimseal.errors import ClaimsealError
from claimseal.records.journal import Loss
from claimseal.registrar import continuity
from claimseal.registrar.ports import Log, Topic
from claimseal.registrar.restore import CopyAhead, Term, check_copy, confirm_end, new_table_id, restore, term_name
from claimseal.registrar.store import LocalCopy, RowChange, partition_row
from claimseal.runs.rows import PARTITION, Halt, RowKey
from claimseal.runs.state import PartitionState
from claimseal.runs.table import Table

_NO_CHANGE = RowChange(RowKey(PARTITION, "Term", ""), None)
"""The deletion of a row that never exists."""


@dataclass(frozen=True)
class Ownership:
    table: Table
    term: Term
    marker: continuity.Marker
    losses: list[Loss]
    """Those that the operator has accepted, or that do no harm."""


@dataclass
class TakeOver:
    """A ClaimsealError from it says what the log has lost, and what an operator can do about that."""

    log: Log
    store: LocalCopy
    partition: int
    partitions: int
    skip_expired: bool
    accept_loss_before_ms: int | None
    tombstones_kept_ms: int

    async def run(self, progress: Callable[[int, int], None]) -> Ownership:
        log, ids = self.log, await continuity.topic_ids(self.log)
        # 1. Fence. No earlier owner can commit after this, so the changelog has its final end.
        await log.fence()
        # 2. Restore.
        try:
            end = await restore(log, self.store, progress, self.tombstones_kept_ms)
        except CopyAhead as ahead:
            await self._halt(ahead, ids)
            await log.fence()  # which also waits for that transaction's marker
            end = await restore(log, self.store, progress, self.tombstones_kept_ms)
        # 3. Confirm. A restore that fell short can end inside a batch, so nothing may read the table before this.
        term = await self._confirm(end)
        # 4. Check that the topics are the ones that the table knew.
        table = Table(self.store)
        losses = await continuity.losses(log, table, ids)
        if refused := self._refused(losses, table):
            # This fails if another worker has taken over meanwhile, in which case the table is merely out of date.
            await log.write([term.record(_NO_CHANGE)])
            await log.commit()
            raise self._stop(refused)
        table.delete(PARTITION, Halt)
        marks = continuity.marks_in(table)
        marker = continuity.Marker(log, ids, marks, losses)
        # A new table has marks before it has any output, so outputs with no marks show that a table was lost.
        has_new_ids = any(ids[Topic(topic)] != mark.topic_id for topic, mark in marks.topics.items())
        if not marks.time_ms or (has_new_ids and not losses):
            change = partition_row(marker.marks(PartitionState(table).next_offsets, ()))
            offset = await log.write([term.record(change)])
            await log.commit()
            self.store.write([change], term.checkpoint(offset, log.now_ms()))
        return Ownership(table, term, marker, losses)

    async def check_only(self) -> None:
        """For a partition that may go to a worker with no copy as new as this. It fences only if the copy is ahead."""
        ids = await continuity.topic_ids(self.log)
        try:
            await check_copy(self.log, self.store, self.tombstones_kept_ms)
        except CopyAhead:
            await self.log.fence()
            try:
                await check_copy(self.log, self.store, self.tombstones_kept_ms)
            except CopyAhead as ahead:
                await self._halt(ahead, ids)

    async def _halt(self, ahead: CopyAhead, ids: Mapping[Topic, str]) -> None:
        """No other worker can tell that the log has lost history, so a row in the changelog stops them too."""
        term = Term(self.partition, ahead.table_id(self.partitions))
        offset = await self.log.write([term.record(partition_row(ahead.halt))])
        confirm_end(ahead.end, first_written=offset)
        await self.log.commit()
        table = await continuity.read_marks(self.log, offset + 1)
        if refused := self._refused(await continuity.losses(self.log, table, ids), table):
            raise self._stop(refused) from None
        self.store.discard()

    async def _confirm(self, end: int) -> Term:
        """Write the first record of this owner's term, which changes nothing, to see where it lands."""
        checkpoint, now_ms = self.store.checkpoint, self.log.now_ms()
        table_id = checkpoint.table_id if checkpoint else new_table_id(self.partitions, now_ms)
        term = Term(self.partition, table_id, term_name(end, now_ms))
        offset = await self.log.write([term.first_record(checkpoint)])
        confirm_end(end, first_written=offset)
        await self.log.commit()
        self.store.write([], term.checkpoint(offset, self.log.now_ms()))
        return term

    def _refused(self, losses: list[Loss], table: Table) -> list[Loss]:
        return [loss for loss in losses if not self._accepts(loss, table)]

    def _accepts(self, loss: Loss, table: Table) -> bool:
        if loss.topic == Topic.PROPOSALS:  # a lost proposal is made again
            return True
        if loss.cause == "rolled_back":
            return self._accepts_loss_at(table.rows(PARTITION, Halt)[""].written_ms)
        if loss.topic not in continuity.SKIPPABLE:
            return False
        if loss.cause == "expired":
            return self.skip_expired
        return self._accepts_loss_at(continuity.marks_in(table).time_ms)

    def _accepts_loss_at(self, written_ms: int) -> bool:
        return self.accept_loss_before_ms is not None and written_ms <= self.accept_loss_before_ms

    def _stop(self, losses: list[Loss]) -> ClaimsealError:
        return ClaimsealError(continuity.explain(losses, self.partition, self.log.now_ms()))
