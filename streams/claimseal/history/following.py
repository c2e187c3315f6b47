"""Keeping the index, and the topic of facts, current for as long as a process runs."""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from claimseal.errors import ClaimsealError
from claimseal.history.facts.publishing import publish_changes
from claimseal.history.index import catching_up
from claimseal.history.index.indexer import Indexer, OtherJournal
from claimseal.history.index.snapshot import Snapshot
from claimseal.history.log_journal import BATCH_BYTES, BlockingLog, blocking, message_bytes, read_journal
from claimseal.history.reader import History
from claimseal.registrar.ports import Topic

RETRY_SECONDS = 5
STOP_SECONDS = 10
CHECK_SECONDS = 3
"""How often an idle follower makes sure that the log is still there. A reader alone would wait for it in silence."""
_BUSY_ENTRIES = 20
_LONGEST_PAUSE_SECONDS = 0.5
"""A busy follower that has no backlog lets entries gather, since a large batch costs less for each."""

T = TypeVar("T")
log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class Follower:
    """`is_current` says whether the index can be read as it is. If not, `fault` may say why."""

    def __init__(
        self, history: History, *, publish: bool = False, on_current: Callable[[], None] = lambda: None
    ) -> None:
        if history.deployment is None:
            raise ClaimsealError("only a deployment can be followed, and not a file")
        self.deployment = history.deployment
        self.is_current = False
        self.fault: str | None = None
        self.confirmed_at: float | None = None
        """When the log last answered while the index had no backlog, by the wall clock."""
        self._history = history
        self._publish = publish
        self._on_current = on_current
        self._has_been_current = False
        self._stopping = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Follow in a thread, whatever goes wrong, until the block ends."""
        thread = threading.Thread(target=self.run, kwargs={"always_retry": True}, name="index", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stop()
            thread.join(STOP_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    def run(self, *, always_retry: bool = False) -> None:
        """Try again after each failure; without `always_retry`, not before a first success, or on another journal."""
        while not self._stopping.is_set():
            try:
                self._follow()
            except _Stopped:
                return
            except Exception as error:
                self.is_current = False
                is_final = not self._has_been_current or (isinstance(error, OtherJournal) and self._history.index)
                if is_final and not always_retry:
                    raise
                if self.fault != (fault := str(error) or repr(error)):
                    is_expected = isinstance(error, ClaimsealError | OSError)
                    log.error("cannot follow the journal: %s", fault, exc_info=not is_expected)
                self.fault = fault
            self._stopping.wait(RETRY_SECONDS)

    def catch_up(self) -> None:
        """Once, without following."""
        with self._caught_up():
            pass

    def _follow(self) -> None:
        with self._caught_up() as (indexer, source):
            self.confirmed_at = time.time()
            self.is_current, self.fault, self._has_been_current = True, None, True
            self._on_current()
            self._keep_up(indexer, source)

    @contextlib.contextmanager
    def _caught_up(self) -> Iterator[tuple[Indexer, BlockingLog]]:
        with self._history.indexer() as indexer:
            self._history.catch_up(indexer, self._progress)
            with blocking(self.deployment) as source:
                self._publish_changes(indexer, source)
                yield indexer, source

    def _keep_up(self, indexer: Indexer, source: BlockingLog) -> None:
        offsets, check_at = catching_up.offsets_of(catching_up.positions_of(indexer)), time.monotonic() + CHECK_SECONDS
        answered_at = None
        with source.batches(read_journal(source.client, offsets, follow=True), message_bytes) as batches:
            for batch in batches:
                if self._stopping.is_set():
                    raise _Stopped
                has_backlog = sum(map(message_bytes, batch)) >= BATCH_BYTES
                if batch:
                    started = time.monotonic()
                    indexer.apply(map(catching_up.placed, batch))
                    deque(indexer.update_facts(), maxlen=0)
                    self._publish_changes(indexer, source)
                    offsets |= {message.partition: message.offset for message in batch}
                    if len(batch) >= _BUSY_ENTRIES and not has_backlog:
                        self._stopping.wait(min(2 * (time.monotonic() - started), _LONGEST_PAUSE_SECONDS))
                if time.monotonic() > check_at:
                    self._check(indexer, source, offsets)
                    check_at, answered_at = time.monotonic() + CHECK_SECONDS, time.time()
                if answered_at and not has_backlog:
                    self.confirmed_at = answered_at

    def _check(self, indexer: Indexer, source: BlockingLog, offsets: dict[int, int]) -> None:
        ends = source.wait(source.client.ends(Topic.JOURNAL))
        if any(ends.get((Topic.JOURNAL, partition), 0) <= offset for partition, offset in offsets.items()):
            raise ClaimsealError(f"the journal of {self.deployment.name} has become shorter")
        with indexer.index.reading() as connection:
            indexer.check_not_rebuilt(Snapshot(connection).rebuilds)
        self._publish_changes(indexer, source)

    def _publish_changes(self, indexer: Indexer, source: BlockingLog) -> None:
        if self._publish:
            published = publish_changes(indexer, lambda facts: source.wait(source.client.publish(Topic.FACTS, facts)))
            deque(self._progress(published, "facts published"), maxlen=0)

    def _progress(self, items: Iterable[T], noun: str, total: int | None = None) -> Iterator[T]:
        for item in self._history.progress(items, noun, total):
            if self._stopping.is_set():
                raise _Stopped
            yield item
