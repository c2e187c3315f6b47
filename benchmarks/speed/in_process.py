"""The benchmarks that need no broker."""

import json
import resource
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import claimseal
from benchmarks import flight
from benchmarks.speed import load
from benchmarks.speed.figures import Figure
from benchmarks.speed.rig import CLAIMSEAL, Rig, require

RUNS = 4000
FAN_IN_RUNS = 1000
YARDSTICK = "parse and hash"

_PUBLISHED = b'"schemaVersion":"canonical-result.v1"', b'"status":"PUBLISHED"'


def merge(rig: Rig) -> Iterator[Figure]:
    records = list(load.standard(range(rig.sized(RUNS))))
    plain = _File(rig, "standard", [load.published(load.POLICY), *records])
    signed = _File(rig, "signed", map(load.signed, [load.published(load.SIGNED_POLICY), *records]))
    ours, yardstick, checked = rig.interleave(plain.merge, plain.hash, signed.merge)
    yield Figure("`merge --json`, CPU per envelope", "µs", ours, YARDSTICK, yardstick, at_most=0.75)
    yield Figure("`merge --json`, signed records", "µs", checked, "unsigned", ours)


def merge_flight(rig: Rig) -> Iterator[Figure]:
    """The first day of the Flight data, if its folder was given."""
    if rig.flight:
        flights = flight.read_claims(rig.flight, flight.days(rig.flight)[0])
        chosen = dict(list(flights.items())[: rig.sized(len(flights))])
        file = _File(rig, "flight", [load.published(load.POLICY), *flight.records(chosen)])
        ours, yardstick = rig.interleave(file.merge, file.hash)
        yield Figure("`merge --json`, Flight data", "µs", ours, YARDSTICK, yardstick, at_most=0.75)


def fan_in(rig: Rig) -> Iterator[Figure]:
    """Each side gets a run's five findings as Python data, and is called once for each run."""
    records, size = list(load.standard(range(rig.sized(FAN_IN_RUNS)))), load.PRODUCERS + 1
    runs = [records[at : at + size] for at in range(0, len(records), size)]
    path = load.write(rig.folder / "fan-in.jsonl", filter(load.is_envelope, records))

    def ours() -> float:
        claimseal.merge(runs[0], policy=load.POLICY)
        started = time.process_time()
        answers = sum(len(claimseal.merge(run, policy=load.POLICY).results[0].answers) for run in runs)
        seconds = time.process_time() - started
        require("answers of claimseal", answers, 8 * len(runs))
        return len(runs) / seconds

    def langgraph() -> float:
        report = json.loads(subprocess.check_output([*rig.peer("langgraph_fan_in.py"), str(path)]))
        require("answers of LangGraph", report["answers"], 8 * len(runs))
        return len(runs) / float(report["seconds"])

    rates = rig.interleave(ours, langgraph)
    yield Figure("In-process fan-in of 5", "runs/s", rates[0], "LangGraph", rates[1], at_least=5)


def start_up(rig: Rig) -> Iterator[Figure]:
    def seconds() -> float:
        started = time.perf_counter()
        subprocess.run([*CLAIMSEAL, "--help"], stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - started

    yield Figure("`claimseal --help`", "s", *rig.interleave(seconds), at_most=0.25)


class _File:
    """A file of records. Both of its measures are microseconds of CPU for each envelope, for the whole process."""

    def __init__(self, rig: Rig, name: str, records: Iterable[load.Record]) -> None:
        records = list(records)
        self._rig = rig
        self._path = load.write(rig.folder / f"{name}.jsonl", records)
        self._lines = len(records)
        self._envelopes = sum(map(load.is_envelope, records))
        self._runs = len({record["runId"] for record in records if "runId" in record})

    def merge(self) -> float:
        command = [*CLAIMSEAL, "merge", "--json"]
        return self._time(command, lambda line: all(mark in line for mark in _PUBLISHED), self._runs)

    def hash(self) -> float:
        return self._time(self._rig.peer("parse_and_hash.py"), bool, self._lines)

    def _time(self, command: Sequence[str], counts: Callable[[bytes], bool], due: int) -> float:
        output: Path = self._path.with_suffix(".out")
        started = _children_seconds()
        with output.open("wb") as file:
            subprocess.run([*command, str(self._path)], stdout=file, stderr=subprocess.DEVNULL, check=True)
        seconds = _children_seconds() - started
        with output.open("rb") as file:
            require(f"results of {command[-1]}", sum(map(counts, file)), due)
        return seconds / self._envelopes * 1e6


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
