"""A partition's local copy of its table, in SQLite. The changelog is the truth, so the copy can always be deleted."""

import contextlib
import logging
import socket
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import msgspec

from claimseal.errors import ClaimsealError
from claimseal.records.sealed import Candidate
from claimseal.registrar import local_tables
from claimseal.registrar.local_tables import Cite, crc
from claimseal.registrar.ports import TakeOverAgain
from claimseal.runs.rows import (
    INDEXED,
    PARTITION,
    TAGS,
    Erasures,
    Phase,
    Revoked,
    Row,
    RowKey,
    RunRow,
    Sweep,
    Timer,
    decode_row,
    encode_row,
    index_keys,
)
from claimseal.runs.table import StoreError as StoreError
from claimseal.runs.table import Table

FORMAT = 8
"""Rises when the tables, or what `index_keys` gives, change. A copy in another format is rebuilt."""
OLDEST_SQLITE = (3, 35)

SAVE_BYTES = 4 << 20
SAVE_MS = 60_000
"""Saving writes each changed page once, however many batches changed it. A crash costs reading those batches again."""

_SCHEMA = f"""
BEGIN;
{local_tables.SCHEMA}
CREATE TABLE open_runs (owner TEXT PRIMARY KEY, opened_ms INTEGER) WITHOUT ROWID;
CREATE TABLE unscrubbed (only INTEGER PRIMARY KEY);
CREATE TABLE checkpoint (
    only INTEGER PRIMARY KEY, table_id BLOB, last_offset INTEGER, time_ms INTEGER, term BLOB, appended_ms INTEGER,
    crc INTEGER
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_SETTINGS = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
_TUNING = "PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -8000; PRAGMA temp_store = MEMORY;"
_NOT_DAMAGE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY)
_CANDIDATE, _ERASURES, _REVOKED, _RUN = TAGS[Candidate], TAGS[Erasures], TAGS[Revoked], TAGS[RunRow]
_INDEXED = frozenset(TAGS[kind] for kind in INDEXED)

_decode_run = msgspec.json.Decoder(RunRow).decode
_decode_timers = msgspec.json.Decoder(dict[Timer, int]).decode
log = logging.getLogger(__name__)


class CopyDamaged(StoreError, TakeOverAgain):
    """The copy can no longer be used. Closing it deletes it, so the next take-over rebuilds it."""


class Checkpoint(NamedTuple):
    """The copy holds the changelog of this table up to `last_offset`, and missed no deletion before `time_ms`."""

    table_id: bytes
    last_offset: int
    time_ms: int
    term: bytes = b""
    """Of the record at `last_offset`, as is `appended_ms`."""
    appended_ms: int = 0


class RowChange(NamedTuple):
    """A `body` of None deletes. `row` saves decoding the body, where the caller has it."""

    key: RowKey
    body: bytes | None
    row: Row | None = None


def changes_of(table: Table) -> list[RowChange]:
    return [RowChange(key, None if row is None else encode_row(row), row) for key, row in table.changes()]


def partition_row(row: Row) -> RowChange:
    return RowChange(RowKey(PARTITION, TAGS[type(row)], ""), encode_row(row), row)


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise ClaimsealError(
            f"claimseal needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}. "
            "Upgrade the system's SQLite, or use a Python that brings its own, such as uv's or conda's."
        )


class LocalCopy:
    """The `Store` of a registrar. With no path it is temporary: in memory, and past some megabytes in a nameless file.

    A row that is written as bytes alone, as in a restore, enters the index of sources later: through
    `index_more`, or when that index is next read.
    """

    def __init__(self, path: Path | None = None) -> None:
        require_sqlite()
        self.name = f"{socket.gethostname()}:{path.absolute()}" if path else "memory"
        self.checkpoint: Checkpoint | None = None
        self.is_in_current_format = True
        """If not, only the checkpoint may be read, to see that nothing is lost by discarding the copy."""
        self.is_indexed = False
        """Whether the index of sources is known to hold every run, so that reading it takes no time."""
        self._path, self._where = path, path or "in a temporary file"
        self._lock = threading.Lock()
        self._damage: str | None = None
        self._may_hold_erased = self._wants_scrubbing = False
        self._unsaved_bytes = self._written_ms = self._saved_ms = 0
        try:
            self._open()
        except CopyDamaged as error:
            log.warning("%s", error)
        if self._damage or self.checkpoint is None:
            self.discard()

    def _connect(self) -> None:
        self._db = db = sqlite3.connect(self._path or "", check_same_thread=False)
        self._rows, self._alarms = local_tables.Rows(db), local_tables.Alarms(db)
        self._cites, self._unindexed = local_tables.Cites(db), local_tables.Unindexed(db)
        db.executescript(_SETTINGS + _TUNING)

    def _open(self) -> None:
        with self._access():
            self._connect()
            [(its_format,)] = self._db.execute("PRAGMA user_version")
            self.is_in_current_format = its_format == FORMAT
            for _, *values in self._db.execute("SELECT * FROM checkpoint").fetchall() if its_format else ():
                if len(values) != 3 and values.pop() != crc(values):  # 0.1.0's has three values and no CRC
                    raise sqlite3.DatabaseError("its checkpoint has changed")
                self.checkpoint = Checkpoint(*values)
            if self.is_in_current_format:
                self._may_hold_erased = self._wants_scrubbing = any(self._db.execute("SELECT * FROM unscrubbed"))

    @property
    def wants_saving(self) -> bool:
        """Also if an observer met damage, so that `save` raises it for the registrar."""
        is_due = self._unsaved_bytes >= SAVE_BYTES or self._written_ms - self._saved_ms >= SAVE_MS
        return is_due or self._wants_scrubbing or self._damage is not None

    def save(self) -> None:
        """Make what was written outlast a crash. It waits for the disk, so it may be called from another thread."""
        with self._access():
            self._db.commit()
            self._db.execute("PRAGMA wal_checkpoint").fetchall()
            self._unsaved_bytes, self._saved_ms = 0, self._written_ms
            if self._wants_scrubbing:
                self._scrub()

    def _scrub(self) -> None:
        """Rewrite the file, whose unused parts still hold erased rows."""
        try:
            self._db.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")
        finally:
            self._db.executescript(_TUNING)
        self._db.executescript("DELETE FROM unscrubbed")
        self._may_hold_erased = self._wants_scrubbing = False

    def close(self) -> None:
        with contextlib.closing(self._db), contextlib.suppress(CopyDamaged), self._access():
            self._db.commit()
            if self._may_hold_erased:
                self._scrub()
        if self._damage:
            self._delete()

    def discard(self) -> None:
        self._db.close()
        self._delete()
        self.checkpoint, self.is_in_current_format, self.is_indexed, self._damage = None, True, True, None
        self._may_hold_erased = self._wants_scrubbing = False
        with self._access():
            self._connect()
            self._db.executescript(_SCHEMA)

    def _delete(self) -> None:
        try:
            for suffix in ("", "-wal") if self._path else ():
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"the local table {self._where} failed: {error}") from error

    def rows(self, owner: str) -> Iterable[tuple[str, Row]]:
        with self._access():
            found = self._rows.read(owner)
        try:
            return [(item, decode_row(kind, body)) for (kind, item), body in found.items()]
        except msgspec.DecodeError as error:
            raise StoreError(f"a row of {owner!r} in the changelog cannot be read: {error}") from error

    def citing(self, key: str) -> Iterable[str]:
        self._index_all()
        with self._access():
            return self._cites.citing(key)

    def cited(self, prefix: str) -> Iterable[str]:
        self._index_all()
        with self._access():
            return self._cites.keys(prefix)

    def alarms(self) -> Iterable[tuple[str, Timer, int]]:
        with self._access():
            found = self._alarms.read()
        return [(owner, *alarm) for owner, timers in found for alarm in _decode_timers(timers).items()]

    def open_runs(self) -> tuple[int, int | None]:
        """How many runs wait for a producer, and since when the oldest has. It is for metrics, and has no CRC."""
        with self._access():
            [(count, since_ms)] = self._db.execute("SELECT count(*), min(opened_ms + 0) FROM open_runs")
        return count, since_ms

    def index_more(self, most_bytes: int) -> None:
        """Whole runs, until their indexed rows come to so much."""
        with self._writing():
            cited, size_bytes = set[Cite](), 0
            while size_bytes < most_bytes and not self.is_indexed:
                if (owner := self._unindexed.pop()) is None:
                    self.is_indexed = True
                    continue
                stored = self._indexed_rows(owner)
                cited.update(_cites_of(owner, starmap(decode_row, stored)))
                size_bytes += sum(len(body) for _, body in stored)
            self._cites.add(cited)
        self._unsaved_bytes += size_bytes

    def _indexed_rows(self, owner: str) -> list[tuple[str, bytes]]:
        return [(kind, body) for (kind, _), body in self._rows.read(owner).items() if kind in _INDEXED]

    def _index_all(self) -> None:
        while not self.is_indexed:
            self.index_more(SAVE_BYTES)

    def write(self, changes: Sequence[RowChange], checkpoint: Checkpoint) -> None:
        """Apply changes, at most one for each key, with their checkpoint. If that fails, all unsaved is undone."""
        by_owner: dict[str, list[RowChange]] = {}
        for change in changes:
            by_owner.setdefault(change.key.owner, []).append(change)
        with self._writing():
            cited = set[Cite]()
            unindexed = [owner for owner, its in by_owner.items() if not self._write_owner(owner, its, cited)]
            self._cites.add(cited)
            self._unindexed.add(unindexed)
            self._note_erasures(kinds := {change.key.kind for change in by_owner.get(PARTITION, ())})
            self._db.execute("REPLACE INTO checkpoint VALUES (1, ?, ?, ?, ?, ?, ?)", (*checkpoint, crc(checkpoint)))
        self.checkpoint, self._written_ms = checkpoint, checkpoint.time_ms
        self.is_indexed &= not unindexed
        # A revocation is saved at once: if Kafka loses it, only this copy can show that.
        self._unsaved_bytes += SAVE_BYTES if _REVOKED in kinds else sum([len(body) for _, body, _ in changes if body])

    def _write_owner(self, owner: str, changes: Sequence[RowChange], cited: set[Cite]) -> bool:
        """Adds to `cited` the keys of its new rows, and returns whether that is all that the index lacks."""
        rows = {(kind, item): body for (_, kind, item), body, _ in changes}
        run = _decode_run(body) if (body := rows.get((_RUN, ""))) else None
        is_finished = None if run is None else run.phase is Phase.SETTLED
        new = [row for key, body, row in changes if key.kind in _INDEXED and body is not None]
        known = [row for row in new if row is not None]
        is_complete, is_new = len(known) == len(new), not self._rows.has(owner)
        if is_new:
            self._rows.add(owner, rows, bool(is_finished))
        else:
            if self._rows.holds_any(owner, [key for key in rows if key[0] == _CANDIDATE]):  # only an erasure does that
                self._cites.remove(_cites_of(owner, starmap(decode_row, self._indexed_rows(owner))))
                is_complete = False
            self._rows.change(owner, rows, is_finished)
        if (_RUN, "") in rows and (not is_new or not is_finished or (run and run.timers)):
            self._index_run(owner, run)
        cited.update(_cites_of(owner, known) if is_complete else ())
        return is_complete

    def _index_run(self, owner: str, run: RunRow | None) -> None:
        self._alarms.put(owner, msgspec.json.encode(run.timers) if run and run.timers else None)
        if run and run.phase is Phase.OPEN and run.opened_ms:
            self._db.execute("REPLACE INTO open_runs VALUES (?, ?)", (owner, run.opened_ms))
        else:
            self._db.execute("DELETE FROM open_runs WHERE owner = ?", (owner,))

    def _note_erasures(self, changed_kinds: set[str]) -> None:
        """Erasures that follow each other share one rewriting of the file."""
        if _ERASURES in changed_kinds:
            self._db.execute("REPLACE INTO unscrubbed VALUES (1)")
            self._may_hold_erased = True
        if self._may_hold_erased:
            self._wants_scrubbing = not self._rows.holds_any(PARTITION, [(TAGS[Sweep], "")])

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._access():
            try:
                yield
            except BaseException:
                self.is_indexed = False
                self._db.rollback()
                raise

    @contextlib.contextmanager
    def _access(self) -> Iterator[None]:
        """One thread at a time, and any failure as a `StoreError`. It does not nest."""
        with self._lock:
            try:
                if self._damage is None:
                    yield
                    return
            except (sqlite3.Error, UnicodeDecodeError, msgspec.DecodeError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _NOT_DAMAGE or isinstance(error, msgspec.DecodeError):
                    raise StoreError(f"the local table {self._where} failed: {error}") from error
                self._damage = str(error)
            raise CopyDamaged(f"the local table {self._where} is damaged, and will be rebuilt: {self._damage}")


def _cites_of(owner: str, rows: Iterable[Row]) -> list[Cite]:
    return [(key, owner) for key in set[str]().union(*map(index_keys, rows))]
