"""An index that a server reads many times, and what keeps it current meanwhile."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from msgspec import Raw

from claimseal.errors import ClaimsealError
from claimseal.history.follower_process import FollowerProcess
from claimseal.history.following import Follower
from claimseal.history.index.catching_up import from_runner
from claimseal.history.index.indexer import Indexer
from claimseal.history.index.snapshot import Snapshot
from claimseal.history.journals import JournalFile, RecordFiles
from claimseal.history.log_journal import blocking
from claimseal.history.reader import History
from claimseal.history.waiting_input import InputWatch
from claimseal.inputs.files import split_file
from claimseal.inputs.saved_changes import ChangesFile, SavedChange, beside, not_among, saved_change
from claimseal.records.outputs import Place, Receipt
from claimseal.records.times import from_ms
from claimseal.registrar.in_process import FILE_LIMITS, LocalRunner, wall_clock_ms
from claimseal.runs.effects import Effects

STALE_SECONDS = 12
"""How long the log may go without confirming that the index is current."""

FeedState = Literal["live", "catching-up", "stalled", "input-waiting", "files", "journal"]


class Feed:
    """Of a journal file: a record of the past, which nothing can change."""

    def __init__(self, history: History, name: str) -> None:
        self.name = name
        self._database = history.database

    @property
    def state(self) -> FeedState:
        return "journal"

    @property
    def fault(self) -> str | None:
        return None

    @property
    def stale_since(self) -> str | None:
        """If it is stalled or input waits, the time from which it may lack something."""
        return None

    @property
    def is_behind(self) -> bool:
        return self.state in ("catching-up", "stalled")

    @property
    def entries(self) -> int:
        with self.read() as snapshot:
            return snapshot.entries

    @contextlib.contextmanager
    def read(self) -> Iterator[Snapshot]:
        """The index as it is. Whoever shows it must also show if it `is_behind`."""
        with self._database.reading() as connection:
            yield Snapshot(connection)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield


class _Refused(Exception):
    pass


class FileFeed(Feed):
    """Of files of records, merged in this process. Use it from one thread."""

    def __init__(
        self, history: History, name: str, indexer: Indexer, runner: LocalRunner, file: ChangesFile | None
    ) -> None:
        super().__init__(history, name)
        self.changes_path = file.path if file else None
        self.changes = list(runner.saved_changes.values())
        """Of earlier starts too."""
        self.unapplied: list[Receipt] = runner.unapplied_changes
        self._indexer = indexer
        self._runner = runner
        self._file = file

    @property
    def state(self) -> FeedState:
        return "files"

    def feed(self, record: bytes, place: Place) -> Effects:
        """A record that is accepted has been saved. One that cannot be saved is not applied."""
        if self._file is None:
            raise ClaimsealError("There is no file to save the change beside. Start the console with --changes FILE.")
        change = SavedChange(wall_clock_ms(), Raw(record))
        with contextlib.suppress(_Refused), self._file.adding(change), self._runner.at(change.time_ms):
            self._add(self._runner.tick())
            with self._indexer.transaction():
                effects = self._runner.feed(record, place)
            self._add([effects])
            if any(receipt.place == place for receipt in effects.refusals):
                raise _Refused
            self.changes.append(change)
        return effects

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with _in_background(self._fire_timers()):
            yield

    async def _fire_timers(self) -> None:
        while True:  # approvals expire
            await asyncio.sleep(1)
            self._add(self._runner.tick())

    def _add(self, steps: Iterable[Effects]) -> None:
        from_runner(self._indexer, steps)
        deque(self._indexer.update_facts(), maxlen=0)


class LogFeed(Feed):
    """With `publish`, it also writes the topic of facts."""

    def __init__(self, history: History, *, publish: bool = False, in_child: bool = False) -> None:
        can_share = in_child and not history.database.is_temporary
        self._follower = (FollowerProcess if can_share else Follower)(history, publish=publish)
        self.deployment = self._follower.deployment
        self.input = InputWatch(self.deployment)
        super().__init__(history, self.deployment.name)

    @property
    def state(self) -> FeedState:
        if self.fault:
            return "stalled"
        return "catching-up" if not self._follower.is_current else "input-waiting" if self.input.stuck else "live"

    @property
    def fault(self) -> str | None:
        """A client waits a long time for a broker that has stopped, so silence is a fault too."""
        confirmed_at = self._follower.confirmed_at
        if confirmed_at and not self._follower.fault and time.time() - confirmed_at > STALE_SECONDS:
            return f"{self.name} does not answer, or writes faster than the console can read."
        return self._follower.fault

    @property
    def stale_since(self) -> str | None:
        since = self._follower.confirmed_at if self.fault else min(self.input.stuck.values(), default=None)
        return from_ms(int(since) * 1000) if since else None

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self._follower.running():
            async with _in_background(self.input.run()):
                yield


@contextlib.asynccontextmanager
async def _in_background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@contextlib.contextmanager
def open_feed(history: History, *, publish: bool = False, in_child: bool = False) -> Iterator[Feed]:
    """Files are read first. A log must be there now, and a thread or a child reads it once the feed is `running`."""
    journal = history.journal
    if isinstance(journal, RecordFiles):
        places = [*filter(None, [journal.changes]), *beside(journal.paths)]
        file = ChangesFile(places[0]) if places else None
        with history.indexer() as indexer:
            runner = _with_changes(journal, places).catch_up(indexer, history.progress)
            deque(indexer.update_facts(), maxlen=0)
            yield FileFeed(history, ", ".join(map(_name, journal.paths)), indexer, runner, file)
    elif isinstance(journal, JournalFile):
        with history.indexer() as indexer:
            history.catch_up(indexer)
        yield Feed(history, _name(journal.path))
    else:
        with blocking((feed := LogFeed(history, publish=publish, in_child=in_child)).deployment):
            pass
        yield feed


def _with_changes(files: RecordFiles, places: list[Path]) -> RecordFiles:
    """A version is never dated before the one that it follows, so the records are dated before their changes."""
    saved = not_among(files.paths, places)
    changes = (saved_change(data) for path in not_among((), places) for data, _ in split_file(path, FILE_LIMITS))
    first_ms = min((change.time_ms for change in changes if change), default=None)
    written = (path.stat().st_mtime_ns // 1_000_000 for path in files.paths if beside([path]))
    merged_ms = first_ms and min(max([first_ms, *written]), wall_clock_ms())
    return replace(files, paths=(*files.paths, *saved), merged_ms=merged_ms)


def _name(path: Path) -> str:
    return path.name.encode(errors="replace").decode()
