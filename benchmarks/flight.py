"""The public Flight data, as claimseal records.

Li, Dong, Lyons, Meng and Srivastava, "Truth Finding on the Deep Web: Is the Problem Solved?", PVLDB 6(2), 2012.
The folder holds claims/DAY.txt.gz and gold/DAY.txt: headerless Latin-1 TSV, one row for each site and flight.
"""

import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

AIRLINES = ("aa", "ua", "CO")
"""The gold comes from these sites, so they take no part."""
COLUMNS = {"scheduled_departure": 1, "actual_departure": 2, "scheduled_arrival": 4, "actual_arrival": 5}

Times = dict[str, tuple[str, str]]
"""By predicate: the local time as HH:MM, and the site's own spelling."""
Flights = dict[str, dict[str, Times]]
"""By run, then by site in the order of the file."""

_TIME = re.compile(
    r"(?<![\d:(+])(?<!\(-)(\d{1,2}):(\d\d)(?::\d\d)?\s*(?:([ap])(?:\.?m|(?-i:(?![a-z]))))?", re.IGNORECASE
)


def days(folder: Path) -> list[str]:
    return sorted(path.name.partition(".")[0] for path in (folder / "claims").glob("*.txt*"))


def read_claims(folder: Path, day: str) -> Flights:
    flights: Flights = defaultdict(dict)
    for site, *row in _rows(next((folder / "claims").glob(f"{day}.txt*"))):
        if row and site not in AIRLINES:
            flights[f"{day}:{row[0]}"].setdefault(site, _times(row))
    return flights


def read_gold(folder: Path, day: str) -> dict[tuple[str, str], str]:
    """By run and predicate."""
    rows = (row for path in (folder / "gold").glob(f"{day}.txt*") for row in _rows(path))
    return {(f"{day}:{row[0]}", predicate): time for row in rows for predicate, (time, _) in _times(row).items()}


def records(flights: Flights) -> Iterator[dict[str, Any]]:
    """One run for each flight and day, one producer for each site, and one claim for each time."""
    for run_id, sites in flights.items():
        yield {"schemaVersion": "run-opened.v1", "runId": run_id, "producers": [{"node": site} for site in sites]}
        yield from (_envelope(run_id, site, times) for site, times in sites.items())


def _envelope(run_id: str, site: str, times: Times) -> dict[str, Any]:
    flight = run_id.partition(":")[2]
    return {
        "schemaVersion": "result-envelope.v1",
        "candidateId": site,
        "runId": run_id,
        "producer": {"node": site, "attempt": "1", "fence": 1},
        "inputs": [],
        "sourceEpoch": 0,
        "authorizationEpoch": 0,
        "outputSchema": "flight-times.v1",
        "versions": {"implementation": "1", "model": "none", "prompt": "none", "policy": "1"},
        "claims": [
            {"claimId": name, "subject": flight, "predicate": name, "value": time, "evidence": [name]}
            for name, (time, _) in times.items()
        ],
        "evidence": [
            {"evidenceId": name, "kind": "primary_quote", "source": site, "span": span}
            for name, (_, span) in times.items()
        ],
        "assumptions": [],
        "scope": {},
        "confidenceRationale": "read from the site",
    }


def _rows(path: Path) -> Iterator[list[str]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return (line.decode("latin-1").split("\t") for line in data.splitlines() if line.strip())


def _times(row: list[str]) -> Times:
    spans = {predicate: row[column].strip() for predicate, column in COLUMNS.items() if column < len(row)}
    return {predicate: (time, span) for predicate, span in spans.items() if (time := local_time(span))}


def local_time(span: str) -> str | None:
    found = _TIME.search(span)
    if found is None:
        return None
    hour = int(found[1]) % 12 + (12 if found[3] in "pP" else 0) if found[3] else int(found[1])
    return f"{hour % 24:02}:{found[2]}"
