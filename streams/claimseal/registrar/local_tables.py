"""The SQLite tables of a local copy: the rows, and the indexes that are derived from them.

SQLite does not notice a changed byte. So a sum of CRCs is kept for each group of rows that is read together: an
owner's rows, the runs that cite a key, the alarms. A read must add up to its sum, which shows a changed row and a
missing one alike, at a cost that does not grow with the file. A read that does not raises `sqlite3.DatabaseError`.
"""

import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any
from zlib import crc32

import msgspec
import zstandard

RunRows = Mapping[tuple[str, str], bytes | None]
"""Rows of one owner, by kind and item. None deletes."""
Cite = tuple[str, str]
"""A key of the index of sources, and a run that cites it."""

_SUMMED = ("rows", "cites", "alarms", "unindexed")
SCHEMA = """
CREATE TABLE rows (owner TEXT, kind TEXT, item TEXT, body BLOB, crc INTEGER, UNIQUE (owner, kind, item));
CREATE TABLE cites (key TEXT, owner TEXT, times INTEGER, PRIMARY KEY (key, owner)) WITHOUT ROWID;
CREATE TABLE alarms (owner TEXT PRIMARY KEY, timers BLOB, crc INTEGER) WITHOUT ROWID;
CREATE TABLE unindexed (owner TEXT PRIMARY KEY) WITHOUT ROWID;
""" + "".join(f"CREATE TABLE {name}_sums (name BLOB PRIMARY KEY, total INTEGER) WITHOUT ROWID;" for name in _SUMMED)

_PACKED = ("", "")
"""The kind and item of the one row that holds all of a finished run's rows, compressed."""

_NEXT_BYTE = bytes([*range(1, 256), 255])
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(dict[tuple[str, str], bytes]).decode


def crc(values: Sequence[object]) -> int:
    return crc32(_pack(values))


class _Sums:
    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        self._db = db
        self._table = f"{table}_sums"

    def add(self, totals: Mapping[str, int]) -> None:
        sql = f"INSERT INTO {self._table} VALUES (?, ?) ON CONFLICT DO UPDATE SET total = total + excluded.total"
        self._db.executemany(sql, zip(map(_shifted, totals), totals.values(), strict=True))

    def subtract(self, name: str, total: int) -> None:
        self.add({name: -total})
        self._db.execute(f"DELETE FROM {self._table} WHERE name = ? AND total = 0", (_shifted(name),))

    def has(self, name: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {self._table} WHERE name = ?", (_shifted(name),)).fetchall())

    def check(self, name: str, total: int, *, is_prefix: bool = False) -> None:
        sql, first = f"SELECT ifnull(sum(total), 0) FROM {self._table} WHERE name BETWEEN ? AND ?", _shifted(name)
        if self._db.execute(sql, (first, first + b"\xff" if is_prefix else first)).fetchone() != (total,):
            raise sqlite3.DatabaseError(f"what it holds for {name!r} is not what was written")


def _shifted(name: str) -> bytearray:
    """In the same order as names, but in other bytes, so that no search and replace changes a row and its sum alike."""
    return bytearray(name, "utf-8").translate(_NEXT_BYTE)


class Rows:
    """An unfinished run has a row for each of its own, so a write costs what it changes. A finished run has one."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._sums = _Sums(db, "rows")
        self._compress = zstandard.ZstdCompressor(level=1).compress

    def has(self, owner: str) -> bool:
        return self._sums.has(owner)

    def holds_any(self, owner: str, keys: Collection[tuple[str, str]]) -> bool:
        if keys and self._holds(owner, _PACKED):
            return not self.read(owner).keys().isdisjoint(keys)
        return any(self._holds(owner, key) for key in keys)

    def _holds(self, owner: str, key: tuple[str, str]) -> bool:
        sql = "SELECT 1 FROM rows WHERE owner = ? AND kind = ? AND item = ?"
        return self._db.execute(sql, (owner, *key)).fetchone() is not None

    def read(self, owner: str) -> dict[tuple[str, str], bytes]:
        found = self._db.execute("SELECT owner, kind, item, body FROM rows WHERE owner = ?", (owner,)).fetchall()
        self._sums.check(owner, sum(map(crc, found)))
        rows = {(kind, item): body for _, kind, item, body in found}
        return _unpack(zstandard.decompress(rows[_PACKED])) if _PACKED in rows else rows

    def add(self, owner: str, rows: RunRows, is_finished: bool) -> None:
        """For an owner that has none."""
        if is_finished:
            rows = {_PACKED: self._compress(_pack({key: body for key, body in rows.items() if body is not None}))}
        self._insert(owner, rows)

    def change(self, owner: str, changes: RunRows, is_finished: bool | None) -> None:
        """`is_finished` is None if the changes do not say."""
        if is_finished or self._holds(owner, _PACKED):
            rows = {**self.read(owner), **changes}
            self._delete(owner, "", [()])
            self.add(owner, rows, is_finished is not False)
        else:
            self._delete(owner, "AND kind = ? AND item = ?", changes)
            self._insert(owner, changes)

    def _insert(self, owner: str, rows: RunRows) -> None:
        kept = [(*row, crc(row)) for key, body in rows.items() if body is not None for row in [(owner, *key, body)]]
        if kept:
            self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", kept)
            self._sums.add({owner: sum([row[-1] for row in kept])})

    def _delete(self, owner: str, condition: str, keys: Iterable[tuple[str, ...]]) -> None:
        sql = f"SELECT rowid, ifnull(crc + 0, 0) FROM rows WHERE owner = ? {condition}"
        if found := [row for key in keys for row in self._db.execute(sql, (owner, *key))]:
            self._db.executemany("DELETE FROM rows WHERE rowid = ?", [row[:1] for row in found])
            self._sums.subtract(owner, sum([row[1] for row in found]))


class Cites:
    """The index of sources. A pair counts as often as it was added, so adding needs no read."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._sums = _Sums(db, "cites")

    def add(self, cites: Collection[Cite]) -> None:
        totals: dict[str, int] = {}
        for cite in (ordered := sorted(cites)):
            totals[cite[0]] = totals.get(cite[0], 0) + crc(cite)
        self._db.executemany("INSERT INTO cites VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1", ordered)
        self._sums.add(totals)

    def remove(self, cites: Iterable[Cite]) -> None:
        for cite in cites:
            sql = "DELETE FROM cites WHERE key = ? AND owner = ? RETURNING times + 0"
            for (times,) in self._db.execute(sql, cite).fetchall():
                self._sums.subtract(cite[0], crc(cite) * (times or 0))

    def citing(self, key: str) -> list[str]:
        return [owner for _, owner in self._read("key = ?1", key, is_prefix=False)]

    def keys(self, prefix: str) -> list[str]:
        """SQLite compares UTF-8 bytes, of which none is 0xFF."""
        found = self._read("key >= ?1 AND key < ?1 || x'FF'", prefix, is_prefix=True)
        return list(dict.fromkeys(key for key, _ in found))

    def _read(self, where: str, name: str, is_prefix: bool) -> list[Cite]:
        found = self._db.execute(
            f"SELECT key, owner, ifnull(times + 0, 0) FROM cites WHERE {where}", (name,)
        ).fetchall()
        self._sums.check(name, sum([crc(row[:2]) * row[2] for row in found]), is_prefix=is_prefix)
        return [row[:2] for row in found]


class Unindexed:
    """The runs whose rows have yet to enter the index of sources."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._sums = _Sums(db, "unindexed")

    def add(self, owners: Iterable[str]) -> None:
        sql = "INSERT OR IGNORE INTO unindexed VALUES (?)"
        if new := [owner for owner in owners if self._db.execute(sql, (owner,)).rowcount]:
            self._sums.add({"": sum([crc([owner]) for owner in new])})

    def pop(self) -> str | None:
        """None once there is none, and all that were added have been taken."""
        found = self._db.execute("SELECT owner FROM unindexed LIMIT 1").fetchone()
        if found is None:
            self._sums.check("", 0)
            return None
        if not self._db.execute("DELETE FROM unindexed WHERE owner = ?", found).rowcount:
            raise sqlite3.DatabaseError("its list of runs to index has changed")
        self._sums.add({"": -crc(found)})
        owner: str = found[0]
        return owner


class Alarms:
    """Each run's timers, as JSON. They are all read together."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._sums = _Sums(db, "alarms")

    def put(self, owner: str, timers: bytes | None) -> None:
        old = self._db.execute("SELECT ifnull(crc + 0, 0) FROM alarms WHERE owner = ?", (owner,)).fetchone()
        if timers:
            self._db.execute("REPLACE INTO alarms VALUES (?, ?, ?)", (owner, timers, crc((owner, timers))))
        elif old:
            self._db.execute("DELETE FROM alarms WHERE owner = ?", (owner,))
        if timers or old:
            self._sums.add({"": (crc((owner, timers)) if timers else 0) - (old[0] if old else 0)})

    def read(self) -> list[Any]:
        found = self._db.execute("SELECT owner, timers FROM alarms").fetchall()
        self._sums.check("", sum(map(crc, found)))
        return found
