import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from claimseal import Client
from claimseal.registrar.store import FORMAT, Checkpoint, LocalCopy, RowChange
from claimseal.runs.rows import RowKey, decode_row
from tests.released.keep import keep, sequel
from tests.runs.bench import START_MS, Bench

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/journal.jsonl"))
RICH = [folder for folder in RELEASES if folder.name != "0.1.0"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
each_rich_release = pytest.mark.parametrize("release", RICH, ids=lambda folder: folder.name)
each_release_with_a_store = pytest.mark.parametrize(
    "release", [folder for folder in RELEASES if (folder / "store").exists()], ids=lambda folder: folder.name
)

VERIFY_WITHOUT = """
import importlib, sys
module, name, journal = sys.argv[1:]
reading = getattr(importlib.import_module(module), name)
for each in [each for name, each in sys.modules.items() if name.startswith("claimseal.")]:
    for alias in [alias for alias, value in vars(each).items() if value is reading]:
        setattr(each, alias, lambda text: text)
from claimseal.cli import main
main(["verify", "--json", journal])
"""


def verifies_without(reading, release):
    """In a process of its own, since modules import a reading by name and remember what it gave."""
    command = [sys.executable, "-c", VERIFY_WITHOUT, *reading.rsplit(".", 1), str(release / "journal.jsonl")]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["valid"]


def restore(store, release):
    lines = (release / "changelog.jsonl").read_bytes().splitlines()
    rows = [msgspec.json.decode(line, type=tuple[RowKey, msgspec.Raw]) for line in lines]
    store.write(
        [RowChange(key, bytes(row), decode_row(key.kind, row)) for key, row in rows], Checkpoint(b"", 0, START_MS)
    )


def check_sequel(bench, release):
    """It goes on as that release did, but for the runs that cite a revoked page with a parameter that 0.1.0 kept."""
    versions, respelled = sequel(bench), ("fbclid", "gclid") * (release.name == "0.1.0-rich")
    kept = json.loads((release / "sequel.json").read_text())
    assert [each for each in versions if each[0] not in respelled] == kept
    for run in respelled:
        assert [each[2] for each in versions if each[0] == run] == ["REVOKED", "UNAVAILABLE"]


def test_every_release_is_kept():
    assert {"0.1.0", "0.1.0-rich", "0.2.0", "0.2.0-keys"} <= {folder.name for folder in RELEASES}


@each_release
def test_journal_of_a_release_still_verifies(release, claimseal):
    assert claimseal(["verify", str(release / "journal.jsonl")]).stdout.startswith("OK")


@pytest.mark.parametrize("reading", ["claimseal.records.legacy.normalise", "claimseal.records.legacy.fold"])
def test_rich_journal_notices_a_lost_reading_that_the_plain_one_misses(reading):
    assert verifies_without(reading, HERE / "0.1.0")
    assert not verifies_without(reading, HERE / "0.1.0-rich")


@each_release_with_a_store
def test_store_of_a_release_opens_with_its_index_and_goes_on(release, tmp_path):
    with Client(store=shutil.copytree(release / "store", tmp_path / "store")) as client:
        assert [fact.value for fact in client.facts()] == [64]
        client.revoke("tuesday.example", reason="misread")
        assert [fact.value for fact in client.facts()] == [60]
    assert list(tmp_path.glob("store/*-wal")) == []


@each_release_with_a_store
def test_archive_of_a_release_restores_without_what_was_erased(release, claimseal, tmp_path):
    claimseal(["restore", str(shutil.copytree(release / "archive", tmp_path / "archive")), "--store", "restored"])
    with Client(store="restored") as client:
        assert [fact.value for fact in client.facts()] == [60]


@each_release
def test_changelog_of_a_release_restores_and_its_runs_go_on(release):
    with contextlib.closing(LocalCopy()) as store:
        restore(store, release)
        check_sequel(Bench(store=store), release)


@each_rich_release
def test_local_copy_of_a_release_opens_and_its_sweep_and_runs_go_on(release, tmp_path):
    path = shutil.copyfile(release / "table.sqlite", tmp_path / "table.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as db:
        [(its_format,)] = db.execute("PRAGMA user_version")
    with contextlib.closing(LocalCopy(path)) as store:
        assert store.checkpoint is not None
        assert store.is_in_current_format == (its_format == FORMAT)
        if not store.is_in_current_format:  # as a worker does, once it has seen that Kafka holds all that the copy does
            store.discard()
            restore(store, release)
        bench = Bench(store=store)
        assert bench.machine.sweeping
        check_sequel(bench, release)
        assert not bench.machine.sweeping


def test_recorder_keeps_a_folder_that_opens_and_never_writes_it_again(tmp_path, claimseal):
    folder = tmp_path / "next"
    keep(folder)
    assert {path.name for path in folder.iterdir()} == {path.name for path in RICH[-1].iterdir()}
    assert claimseal(["verify", str(folder / "journal.jsonl")]).stdout.startswith("OK")
    with pytest.raises(FileExistsError):
        keep(folder)
