import json
from pathlib import Path

import msgspec
import pytest

from claimseal.runners.store import Change, Checkpoint, LocalCopy
from claimseal.runs.rows import RowKey, decode_row
from tests.released.keep import sequel
from tests.runs.bench import START_MS, Bench

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/journal.jsonl"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_some_release_is_kept():
    assert RELEASES


@each_release
def test_journal_of_a_release_still_verifies(release, claimseal):
    assert claimseal(["verify", str(release / "journal.jsonl")]).stdout.startswith("OK")


@each_release
def test_changelog_of_a_release_restores_and_its_runs_go_on(release):
    lines = (release / "changelog.jsonl").read_bytes().splitlines()
    rows = [msgspec.json.decode(line, type=tuple[RowKey, msgspec.Raw]) for line in lines]
    store = LocalCopy()
    store.write([Change(key, bytes(row), decode_row(key.kind, row)) for key, row in rows], Checkpoint(b"", 0, START_MS))
    assert sequel(Bench(store=store)) == json.loads((release / "sequel.json").read_text())
