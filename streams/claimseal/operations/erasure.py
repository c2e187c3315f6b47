"""Erasing a run, a source, a refused record, or all that is older than some time.

`erase` holds the order of the steps. Each is safe to repeat, and any erasure finishes what an earlier one left undone.
"""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from claimseal.errors import ClaimsealError
from claimseal.history.reader import History
from claimseal.journal import erasures
from claimseal.journal.archive import Archive
from claimseal.journal.erasures import Due, Found, Selection
from claimseal.operations import archiving, blanking, leftovers, trimming
from claimseal.operations.errors import TimedOut
from claimseal.operations.leftovers import Leftover
from claimseal.operations.on_log import LogSubmitter
from claimseal.operations.operator import Operator, new_id
from claimseal.operations.submission import Submission, Until
from claimseal.records.base import Written
from claimseal.records.canonical import digest, encode
from claimseal.records.control import BlankedEntry, Blanking, Erasure
from claimseal.records.limits import CONTROL_LIMITS
from claimseal.records.shapes import quote
from claimseal.records.times import from_ms
from claimseal.registrar.client_port import LogClient, Offsets
from claimseal.registrar.inbox import INPUTS
from claimseal.registrar.ports import Topic

LIST_BYTES = CONTROL_LIMITS.record_bytes // 4
"""Of each list in one record. Longer ones are spread over several."""
_POLL_SECONDS = 0.2

T = TypeVar("T")


@dataclass(frozen=True)
class ErasureOptions:
    wait: bool = False
    """For runs to be published again, and for consumer groups to read on."""
    force: bool = False
    """Delete what a consumer group has yet to read."""
    publishes_facts: bool = False
    """The history's index is the one that writes the topic of facts."""


class ErasureReport(Written, frozen=True, omit_defaults=False):
    erasure_ids: list[str]
    erased_runs: list[str]
    rebuilt_runs: list[str]
    """These go on without the erased records."""
    blanked_entries: int
    not_recomputed: dict[str, str]
    """Why each run that was withdrawn, and is not erased, has no published result again. Only a wait learns this."""
    remaining: list[Leftover]

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left for another call to do."""
        return not any(each.needs_repeat for each in self.remaining)


async def find(submitter: LogSubmitter, history: History, selection: Selection, timeout: float) -> Found:
    """An erasure overtakes a backlog, so this first waits for the workers to take in what has been sent."""
    client = submitter.client
    await submitter.follow_receipts()  # on a store, that starts the pipeline
    for topics in ((Topic.CANDIDATES, Topic.CONTROL), (Topic.FORWARDED,)):
        if not await _applied(client, await client.ends(*topics), timeout):
            raise TimedOut(f"the workers have not read all that was sent in {timeout:g} s, so nothing was erased")
    found = await asyncio.to_thread(lambda: erasures.search(history.lines(), selection))
    if selection.run_id is not None and not (found.runs or found.was_erased):
        raise ClaimsealError(f"there is no run {quote(selection.run_id)}")
    return found


async def erase(
    submitter: LogSubmitter,
    operator: Operator,
    history: History,
    archive: Archive,
    selection: Selection,
    found: Found,
    options: ErasureOptions,
) -> ErasureReport:
    """The commit order. docs/history.md says what a crash at each step leaves."""
    client = submitter.client
    # 1. The archive must work before anything is done that cannot be undone.
    await archiving.copy(client, archive)
    # 2. The workers revoke, and erase their tables.
    records = list(_records(operator, selection, found))
    sent = await _send(submitter, operator, records, Until.PUBLISHED if options.wait else Until.APPLIED)
    # 3. The journal lists the entries that will be blanked.
    await archiving.copy(client, archive)
    due = await asyncio.to_thread(lambda: erasures.due(archive.lines()))
    await _send(submitter, operator, list(_listings(operator, due)), Until.RECEIPT)
    # 4. The archive is rewritten atomically.
    if due.blanks:
        cut = await blanking.cut_for(client, None if selection.before_ms is None else due.last_ms)
        await _applied(client, {place: at for place, at in cut.items() if place[0] in INPUTS}, operator.timeout)
        await archiving.copy(client, archive)
        await trimming.point_readers_at(client, archive, cut)
        await asyncio.to_thread(blanking.rewrite, archive, due, cut)
    await asyncio.to_thread(archive.delete_unlisted)
    # 5. The log's copies are deleted.
    remaining = await _trim(client, archive, options, operator.timeout if options.wait else 0)
    # 6. So are the index's, and the rest is named.
    remaining += await leftovers.clean_index(client, history, publish=options.publishes_facts)
    remaining += await leftovers.in_compacted_topics(client, due.erased_ms)
    remaining += [*_faults(found, sent, due), *leftovers.out_of_reach(found, selection)]
    withdrawn = {run_id: why for each in sent for run_id, why in each.not_recomputed.items()}
    return ErasureReport(
        [each.erasure_id for each in records],
        sorted(found.runs - due.failed),
        sorted(found.partly - due.failed),
        sum(map(len, due.blanks.values())),
        {run_id: why for run_id, why in withdrawn.items() if run_id not in found.runs},
        remaining,
    )


def _records(operator: Operator, selection: Selection, found: Found) -> Iterator[Erasure]:
    """A source that nothing cites is revoked all the same, once."""
    lists = [_chunks(sorted(each)) for each in (found.runs, found.unindexed, found.records)]
    is_new_source = selection.source is not None and (bool(found.partly) or not found.was_erased)
    before = None if selection.before_ms is None else from_ms(selection.before_ms)
    for number in range(max(*map(len, lists), is_new_source)):
        runs, within, records = (chunks[number] if number < len(chunks) else () for chunks in lists)
        source = selection.source
        yield Erasure(new_id("erasure"), operator.reason, operator.actor, runs, source, records, within, before)


def _listings(operator: Operator, due: Due) -> Iterator[Blanking]:
    for partition, blanks in sorted(due.blanks.items()):
        entries = [BlankedEntry(sequence, digest(line)) for sequence, line in sorted(blanks.items())]
        yield from (Blanking(partition, chunk, operator.actor) for chunk in _chunks(entries))


def _chunks(items: Sequence[T]) -> list[tuple[T, ...]]:
    size = LIST_BYTES // max((len(encode(item)) + 1 for item in items), default=1) or 1
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]


async def _send(
    submitter: LogSubmitter, operator: Operator, records: Sequence[Erasure | Blanking], until: Until
) -> list[Submission]:
    sent = await submitter.submit_all(list(map(operator.to_wire, records)), until=until, timeout=operator.timeout)
    return [each.accepted() for each in sent]


async def _applied(client: LogClient, ends: Offsets, seconds: float) -> bool:
    """Whether the registrars came this far in time."""
    give_up = time.monotonic() + seconds
    while True:
        applied = await trimming.applied_offsets(client)
        if (is_there := all(applied[place] >= end for place, end in ends.items())) or time.monotonic() > give_up:
            return is_there
        await asyncio.sleep(_POLL_SECONDS)
        now = await client.ends(Topic.PROPOSALS)  # if it has been re-created, the workers go on from its start
        ends = {place: min(end, now.get(place, end)) for place, end in ends.items()}


async def _trim(client: LogClient, archive: Archive, options: ErasureOptions, seconds: float) -> list[Leftover]:
    give_up, cut = time.monotonic() + seconds, await blanking.pending_cut(client, archive)
    while cut:
        applied = await trimming.applied_offsets(client)
        await archiving.copy(client, archive)  # the steps that read those inputs
        allowed = {place: min(at, applied.get(place, at)) for place, at in cut.items()}
        _, unread = await trimming.trim_log(client, archive, allowed, force=options.force)
        behind = sorted({client.topic_name(place[0]) for place, at in cut.items() if allowed[place] < at})
        if not (unread or behind) or time.monotonic() > give_up:
            return leftovers.unread(unread, behind)
        await asyncio.sleep(1)
    return []


def _faults(found: Found, sent: list[Submission], due: Due) -> Iterator[Leftover]:
    if failed := sorted((found.runs | found.partly) & due.failed):
        yield Leftover(f"run {', '.join(map(quote, failed))}", "a worker failed on it; its log has the error", True)
    if refused := [each.refusal for one in sent for each in one.derived.values() if each.refusal]:
        yield Leftover(
            "results that cite the erased versions",
            f"they still stand, since {len(refused):,} derived revocations were quarantined as {refused[0].reason}",
            True,
        )
