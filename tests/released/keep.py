"""Keep what this release stores, for every later one to open:  python -m tests.released.keep

Run it once for a release that changes a stored format. A folder that is here is never written again.
"""

import json
from importlib.metadata import version
from pathlib import Path

from claimseal.runners.journal_file import JournalWriter
from claimseal.runs.effects import Effects
from claimseal.runs.rows import encode_key, encode_row
from tests.builders import amended, approval, closed, control, envelope, opened, published, reinstatement, revocation
from tests.runs.bench import Bench

POLICY = {
    "name": "kept",
    "deadlines": {"required_seconds": 600},
    "freeze": {"unresolved_share": 1},
    "predicates": {"price": {"type": "number", "unit": "ms", "rules": ["stronger_evidence", "recheck"]}},
}


def history():
    """It leaves a run in each phase, and a row of nearly each kind."""
    bench = Bench()
    bench.send(published(POLICY), b"{junk", envelope("a", "1.5 s"), opened("a", "b", "c?"), envelope("b", 2))
    bench.send(closed("c"), envelope("c", fence=2))
    bench.send(approval(bench.latest, "a/c"), opened("a", run="cites"), envelope("a", 5, "result:r@2", run="cites"))
    bench.send(revocation("from-b"), reinstatement(), revocation("elsewhere", name="standing"))
    bench.send(approval(bench.latest, "b/c"), opened("a", "b", run="open"), envelope("a", run="open"))
    bench.send(opened("a", run="back"), envelope("a", run="back"), amended(2, run="back"))
    bench.send(control("rollback", rollbackId="one", runId="back", toVersion=1), envelope("a", run="parked"))
    bench.send(control("freeze", freezeId="f"), opened("a", run="withheld"), envelope("a", run="withheld"))
    return bench


def sequel(bench):
    """What every later release must still be able to do with those rows. Returns each new version in brief."""
    start = len(bench.records("canonical"))
    bench.send(control("reopening", reopeningId="all", percent=100), opened("a", run="parked"), amended(2, "b", "c"))
    bench.send(revocation("from-a", name="later"))
    bench.wait(600)
    brief = ("runId", "resultVersion", "status", "candidateRoot")
    return [[result[name] for name in brief] for result in bench.records("canonical")[start:]]


if __name__ == "__main__":
    folder = Path(__file__).with_name(version("claimseal"))
    folder.mkdir()
    kept = history()
    with (folder / "journal.jsonl").open("wb") as file:
        writer = JournalWriter(file)
        writer.add(Effects(kept.outputs))
        writer.finish()
    rows = (b"[%b,%b]\n" % (encode_key(key), encode_row(row)) for key, row in kept.machine.table.changes() if row)
    (folder / "changelog.jsonl").write_bytes(b"".join(rows))
    (folder / "sequel.json").write_text("[\n" + ",\n".join(map(json.dumps, sequel(kept))) + "\n]\n")
