"""The state machine's tables, with their rows in the index. No other module of `history` sees a row."""

from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError

from claimseal.errors import ClaimsealError
from claimseal.history.index import database
from claimseal.history.index.schema import KEY_PREFIX_CHARACTERS, bounded, cited, cites, runs, table_rows
from claimseal.journal.replay import Replayer
from claimseal.runs.rows import Phase, Row, Timer, decode_row, encode_row, index_keys
from claimseal.runs.table import StoreError, Table

_ROWS = sql.select(*table_rows.c["kind", "item_key", "item", "body"]).where(
    table_rows.c.owner == sql.bindparam("owner"), table_rows.c.part == sql.bindparam("part")
)
_CITING = sql.select(cites.c.run_id).where(cites.c.key == sql.bindparam("key"), cites.c.part == sql.bindparam("part"))


class _Unreadable(StoreError, ClaimsealError):
    pass


class StoredTables:
    """Each partition's table, and the replayer over them. `flush` must write all that is pending to the index."""

    def __init__(
        self, connection: sql.Connection, *, only: str | None = None, flush: Callable[[], None] = lambda: None
    ) -> None:
        self.replayer = Replayer(only=only, tables=self.table)
        self._connection = connection
        self._flush = flush
        self._tables: dict[int, StoredTable] = {}

    def table(self, partition: int) -> "StoredTable":
        if partition not in self._tables:
            self._tables[partition] = StoredTable(_Store(self._connection, partition), self._flush)
        return self._tables[partition]

    def write(self) -> set[tuple[str, str]]:
        """Store the changed rows. Returns their keys in the index of sources, as (run, key)."""
        kept, gone, citing = [], [], set[tuple[str, str]]()
        for partition, table in self._tables.items():
            for (owner, kind, item), row in table.changes():
                key = {"owner": owner, "part": partition, "kind": kind, "item_key": (item_key := bounded(item))}
                if row is None:
                    gone.append(key)
                    continue
                kept.append(key | {"item": None if item == item_key else item, "body": encode_row(row)})
                citing.update((owner, each) for each in index_keys(row))
        database.put(self._connection, table_rows, kept)
        database.delete(self._connection, table_rows, gone)
        return citing

    def release(self) -> None:
        """Let go of the finished runs in memory. Any change must have been written."""
        for table in self._tables.values():
            Table.committed(table)


class StoredTable(Table):
    def __init__(self, store: "_Store", flush: Callable[[], None]) -> None:
        super().__init__(store)
        self._stored = store
        self._flush = flush

    def committed(self) -> None:
        """The in-process runner calls this after each record, before its changes are stored."""

    def runs_in_memory(self, phase: Phase) -> list[str]:
        self._flush()
        return self._stored.runs(phase)


class _Store:
    def __init__(self, connection: sql.Connection, partition: int) -> None:
        self._connection = connection
        self._partition = partition

    def rows(self, owner: str) -> Iterable[tuple[str, Row]]:
        found = self._query(_ROWS, owner=owner, part=self._partition)
        return [(item or item_key, decode_row(kind, body)) for kind, item_key, item, body in found]

    def citing(self, key: str) -> Iterable[str]:
        return [run_id for (run_id,) in self._query(_CITING, key=bounded(key), part=self._partition)]

    def cited(self, prefix: str) -> Iterable[str]:
        start = prefix[:KEY_PREFIX_CHARACTERS]
        near = sql.select(cited.c.whole_key).where(cited.c.key.between(start, start + "\U0010ffff" * 2))
        return [key for (key,) in self._query(near) if key.startswith(prefix)]

    def alarms(self) -> Iterable[tuple[str, Timer, int]]:
        return ()  # the journal says when a timer fired

    def runs(self, phase: Phase) -> list[str]:
        found = sql.select(runs.c.run_id).where(runs.c.phase == phase, runs.c.part == self._partition)
        return [run_id for (run_id,) in self._query(found.order_by(runs.c.first_sequence))]

    def _query(self, query: sql.Select[*tuple[Any, ...]], **parameters: object) -> Iterable[Any]:
        try:
            return self._connection.execute(query, parameters).all()
        except DBAPIError as error:
            raise _Unreadable(f"the index failed: {str(error.orig).strip()}") from error
