"""A journal as a file of JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from claimseal.records.journal import JournalEntry, decode_entry
from claimseal.runs.effects import Effects, Stream


class JournalWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add(self, effects: Effects) -> None:
        self._file.writelines(output.data + b"\n" for output in effects.outputs if output.stream is Stream.JOURNAL)

    def finish(self) -> None:
        self._file.flush()


def is_journal(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"schemaVersion":"journal-' in file.readline(2**21)


def read_entries(path: Path) -> Iterator[JournalEntry]:
    with path.open("rb") as file:
        yield from map(decode_entry, file)
