"""A partition's table: the committed rows of a `Store`, under the changes made since."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar

from claimseal.records.sealed import Candidate
from claimseal.runs.rows import INDEXED, PARTITION, TAGS, Phase, Row, RowKey, RunRow, Timer, index_keys

R = TypeVar("R", bound=Row)
_Rows = dict[type[Any], dict[str, Any]]

CACHED_RUNS = 10_000
"""Past this many unfinished runs, the oldest leave memory at a commit and are read again when needed."""
CACHED_BYTES = 8 << 20
"""The same, for the clients' records that those runs hold."""
LARGE_RUN_BYTES = 1 << 20
"""Such a run keeps no parsed envelopes between batches, and does not wait for its merge in memory."""


class StoreError(Exception):
    """The store failed. That is no record's fault, so the machine lets it through."""


class Store(Protocol):
    """Committed rows. The two indexes are derived from rows, so the changelog holds neither."""

    def rows(self, owner: str) -> Iterable[tuple[str, Row]]:
        """Every row of one owner, as (item, row)."""

    def citing(self, key: str) -> Iterable[str]:
        """The runs with a row that has this among its `index_keys`."""

    def cited(self, prefix: str) -> Iterable[str]:
        """The keys that `citing` knows, of those that start so."""

    def alarms(self) -> Iterable[tuple[str, Timer, int]]:
        """(run, timer, due) for each entry in each `RunRow`'s `timers`."""


class Table:
    """With no store, the table lives in memory and forgets nothing."""

    def __init__(self, store: Store | None = None) -> None:
        self._store = store
        self._owners: dict[str, _Rows] = {}
        self._log: list[tuple[str, type[Row], str, Row | None]] = []
        self._read_since_commit: list[str] = []
        self._record_bytes: dict[str, int] = defaultdict(int)
        self._cached_bytes = 0
        # Indexing a row waits until a revocation asks.
        self._unindexed: list[tuple[str, str, Row]] = []
        self._citing: dict[str, set[str]] = defaultdict(set)
        self._indexed_afresh: set[str] = set()
        """The runs of which the store's index is out of date."""

    def rows(self, owner: str, kind: type[R]) -> Mapping[str, R]:
        """By item, in no fixed order: a restored table's differs, so sort before order can matter."""
        return (self._owners.get(owner) or self._load(owner))[kind]

    def get(self, owner: str, kind: type[R], item: str = "") -> R | None:
        row: R | None = (self._owners.get(owner) or self._load(owner))[kind].get(item)
        return row

    def put(self, owner: str, item: str, row: Row) -> None:
        kind = type(row)
        rows = (self._owners.get(owner) or self._load(owner))[kind]
        self._log.append((owner, kind, item, rows.get(item)))
        rows[item] = row
        self._weigh(owner, row)
        if kind in INDEXED:
            self._unindexed.append((owner, item, row))

    def delete(self, owner: str, kind: type[Row], item: str = "") -> None:
        if item in self.rows(owner, kind):
            self._log.append((owner, kind, item, self._owners[owner][kind].pop(item)))

    def shed(self, owner: str) -> None:
        """Let go of a merged run's parsed envelopes. A store still indexes them, and then the run leaves memory."""
        if self._store is None:
            for candidate in self.rows(owner, Candidate).values():
                candidate.shed()

    def citing(self, key: str) -> set[str]:
        self._index()
        stored = set(self._store.citing(key) if self._store else ()) - self._indexed_afresh
        return stored.union(self._citing.get(key, ()))

    def unindex(self, owner: str) -> None:
        """Call it before a run's rows are erased. Those that it has afterwards are indexed again."""
        self._indexed_afresh.add(owner)
        for item, row in [pair for kind in INDEXED for pair in self.rows(owner, kind).items()]:
            for key in self._citing.keys() & index_keys(row):
                self._citing[key].discard(owner)
            self._unindexed.append((owner, item, row))

    def cited(self, prefix: str) -> set[str]:
        self._index()
        stored = self._store.cited(prefix) if self._store else ()
        return {*(key for key, runs in self._citing.items() if runs and key.startswith(prefix)), *stored}

    def _index(self) -> None:
        for owner, item, row in self._unindexed:
            if self.get(owner, type(row), item) is row:  # else it was undone or replaced
                for key in index_keys(row):
                    self._citing[key].add(owner)
        self._unindexed.clear()

    def alarms(self) -> Iterable[tuple[str, Timer, int]]:
        """The committed timers."""
        return self._store.alarms() if self._store else ()

    def runs_in_memory(self, phase: Phase) -> list[str]:
        return [owner for owner, rows in self._owners.items() if (run := rows[RunRow].get("")) and run.phase is phase]

    def mark(self) -> int:
        return len(self._log)

    def undo(self, mark: int) -> None:
        while len(self._log) > mark:
            owner, kind, item, old = self._log.pop()
            if old is None:
                del self._owners[owner][kind][item]
            else:
                self._owners[owner][kind][item] = old

    def changes(self) -> list[tuple[RowKey, Row | None]]:
        """Each row changed since the last commit, once. None is a deletion."""
        before: dict[tuple[str, type[Row], str], Row | None] = {}
        for owner, kind, item, old in self._log:
            before.setdefault((owner, kind, item), old)
        return [
            (RowKey(owner, TAGS[kind], item), row)
            for (owner, kind, item), old in before.items()
            if (row := self._owners[owner][kind].get(item)) is not old
        ]

    def committed(self) -> None:
        """The store now holds the changes, so memory can let go of finished runs."""
        if self._store is not None:
            touched = self._touched()
            for owner in touched:
                run = self._owners[owner][RunRow].get("")
                if run is None or run.phase in (Phase.SETTLED, Phase.WITHHELD):
                    self._evict(owner)
                elif self._record_bytes.get(owner, 0) > LARGE_RUN_BYTES:
                    self._lighten(owner, run)
            if (excess := len(self._owners) - CACHED_RUNS) > 0:
                for owner in [owner for owner in self._owners if owner != PARTITION][:excess]:
                    self._evict(owner)
            if self._cached_bytes > CACHED_BYTES:
                for owner in [owner for owner in self._record_bytes if owner not in touched]:
                    self._evict(owner)
                    if self._cached_bytes <= CACHED_BYTES // 2:
                        break
            self._unindexed.clear()
            self._citing.clear()
            self._indexed_afresh.clear()
        self._read_since_commit.clear()
        self._log.clear()

    @property
    def touched_bytes(self) -> int:
        """Of the clients' records in the runs that were read or changed since the last commit."""
        return sum([self._record_bytes.get(owner, 0) for owner in self._touched()])

    def _touched(self) -> set[str]:
        return {*self._read_since_commit, *[entry[0] for entry in self._log]} - {PARTITION}

    def _lighten(self, owner: str, run: RunRow) -> None:
        if run.phase is Phase.SEALED:
            self._evict(owner)
        else:
            for candidate in self._owners[owner][Candidate].values():
                candidate.shed()

    def _weigh(self, owner: str, row: Row) -> None:
        if self._store is not None and owner != PARTITION and (record := getattr(row, "record", None)):
            self._record_bytes[owner] += len(record)
            self._cached_bytes += len(record)

    def _evict(self, owner: str) -> None:
        del self._owners[owner]
        self._cached_bytes -= self._record_bytes.pop(owner, 0)

    def _load(self, owner: str) -> _Rows:
        rows: _Rows = defaultdict(dict, {RunRow: {}})
        for item, row in self._store.rows(owner) if self._store else ():
            rows[type(row)][item] = row
            self._weigh(owner, row)
        self._owners[owner] = rows
        self._read_since_commit.append(owner)
        return rows
