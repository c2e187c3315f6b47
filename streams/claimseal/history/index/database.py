"""Opening the index's database, and the transactions in which it is read and written."""

import contextlib
import shutil
import sqlite3
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import sqlalchemy as sql
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from claimseal.errors import ClaimsealError
from claimseal.history.index import schema

_SQLITE_SETTINGS = "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000;"
_POSTGRES_LOCK = "SELECT pg_advisory_xact_lock(hashtext('claimseal'), hashtext(current_schema()))"
_RETRY_SECONDS = 0.02
_migrating = threading.Lock()  # Alembic's context is global

T = TypeVar("T")


class Database:
    """A SQLite file, by its path, or a `postgresql://` URL. With neither, a file that goes when this object does."""

    def __init__(self, location: str | Path | None = None) -> None:
        folder = None if location else tempfile.mkdtemp(prefix="claimseal-index-")
        url = _url(location or Path(folder or "", "index.sqlite"))
        self.is_temporary = folder is not None
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else url.set(query={}).render_as_string(hide_password=True)
        self._engine = _engine(url)
        self.close = weakref.finalize(self, _close, self._engine, folder)
        if folder:
            with self._preparing() as connection:
                schema.metadata.create_all(connection, checkfirst=False)
                connection.execute(schema.writes.insert().values((1, 0, 0, 0)))
        else:
            self._migrate()

    @contextlib.contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        """A failure of the database within the block is raised as a `ClaimsealError`."""
        try:
            with _when_free(self._engine.connect) as connection:
                yield connection
        except DBAPIError as error:
            raise ClaimsealError(f"the index at {self.name} failed: {str(error.orig).strip()}") from error
        except UnicodeEncodeError:
            raise ClaimsealError("an argument is not UTF-8") from None

    @contextlib.contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """One consistent view, which no writer waits for."""
        with self.connect() as connection:
            start = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            connection.exec_driver_sql(start)
            yield connection

    @contextlib.contextmanager
    def writing(self, connection: sql.Connection) -> Iterator[None]:
        """A transaction as the only writer. The lock ends with it, or with its process."""
        with connection.begin():
            _when_free(lambda: connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_LOCK))
            yield

    def scrub(self) -> bool:
        """After an erasure, rewrite a SQLite file, whose unused parts hold what was deleted. False if it must wait."""
        with self.reading() as connection:
            due = connection.execute(sql.select(schema.writes.c.unscrubbed)).scalar_one()
        if not (due and self.is_sqlite):
            return True
        with self.connect() as connection:
            is_unread = partial(_empty_write_ahead_log, connection)
            if not (is_unread() and _when_free(lambda: connection.exec_driver_sql("VACUUM")) and is_unread()):
                return False
            connection.commit()
            with self.writing(connection):
                connection.execute(schema.writes.update().where(schema.writes.c.unscrubbed == due).values(unscrubbed=0))
        return True

    @contextlib.contextmanager
    def _preparing(self) -> Iterator[sql.Connection]:
        with self.connect() as connection:
            if self.is_sqlite:
                _when_free(lambda: connection.exec_driver_sql("PRAGMA journal_mode = WAL").all())
                connection.commit()
            with self.writing(connection):
                yield connection

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == schema.REVISION:
                return

        from alembic import command
        from alembic.config import Config

        with _migrating, self._preparing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", f"{__package__}:migrations")
            command.upgrade(config, schema.REVISION)

    def _revision(self, connection: sql.Connection) -> str | None:
        tables = sql.inspect(connection).get_table_names()
        if schema.VERSION_TABLE not in tables:
            if tables:
                raise ClaimsealError(f"{self.name} is not an index, and holds other tables; give the index its own")
            return None
        revision: str = connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar_one()
        if revision > schema.REVISION:
            raise ClaimsealError(f"the index at {self.name} was written by a later release; upgrade, or use another")
        return revision


def _url(location: str | Path) -> sql.URL:
    if "://" not in str(location):
        return sql.URL.create("sqlite", database=str(Path(location).absolute()))
    with contextlib.suppress(ArgumentError, ValueError):
        url = sql.make_url(str(location))
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        if url.drivername == "sqlite" and url.database:
            return _url(url.database)
    raise ClaimsealError("an index is the path of a SQLite file, or a URL such as postgresql://user@host/database")


def _engine(url: sql.URL) -> sql.Engine:
    if url.get_backend_name() != "sqlite":
        try:
            return sql.create_engine(url, max_overflow=-1, pool_pre_ping=True, hide_parameters=True)
        except ImportError as error:
            raise ClaimsealError("an index in PostgreSQL needs: pip install 'claimseal[postgres]'") from error
    # The driver would begin a transaction only at the first write.
    engine = sql.create_engine(url, max_overflow=-1, connect_args={"isolation_level": None, "timeout": 1})
    sql.event.listen(engine, "connect", lambda connection, _: connection.executescript(_SQLITE_SETTINGS))
    return engine


def _when_free(attempt: Callable[[], T]) -> T:
    """SQLite's own wait for a lock cannot be interrupted, so it is kept short and repeated."""
    while True:
        try:
            return attempt()
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        time.sleep(_RETRY_SECONDS)


def _empty_write_ahead_log(connection: sql.Connection) -> bool:
    """False if a reader still needs it."""
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]


def _close(engine: sql.Engine, folder: str | None) -> None:
    engine.dispose()
    if folder:
        shutil.rmtree(folder)


def insert(dialect: sql.Dialect, table: sql.Table) -> sqlite.Insert:
    """An INSERT that can take ON CONFLICT, which both databases spell alike."""
    return cast(sqlite.Insert, import_module(f"sqlalchemy.dialects.{dialect.name}").insert(table))


def put(
    connection: sql.Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]], *, adding: tuple[str, ...] = ()
) -> None:
    """Insert or replace rows. With `adding`, a row that is there has those columns added to, and keeps the rest."""
    if rows:
        connection.execute(_upsert(connection.dialect, table, adding), rows)


@lru_cache
def _upsert(dialect: sql.Dialect, table: sql.Table, adding: tuple[str, ...]) -> sql.Insert:
    statement = insert(dialect, table)
    new = {each.name: statement.excluded[each.name] for each in table.c if not each.primary_key}
    if not new:
        return statement.on_conflict_do_nothing()
    sums = {name: table.c[name] + new[name] for name in adding}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=sums or new)


def delete(connection: sql.Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Delete what has the values of any of `rows`, which all name the same columns."""
    if rows:
        matches = (table.c[name] == sql.bindparam(name) for name in rows[0])
        connection.execute(table.delete().where(*matches), rows)
