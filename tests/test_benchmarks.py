"""The benchmarks still run, and refuse a figure from missing output. Nothing here judges a speed."""

import dataclasses
import gzip
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmarks.speed import figures, in_process, latency, load
from benchmarks.speed.figures import Figure
from benchmarks.speed.rig import Broker, Incomplete, Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, None, Path(sys.executable), scale=0.002, rounds=1, partitions=1)


def test_the_standard_load_has_the_stated_shape():
    envelopes = list(filter(load.is_envelope, load.standard(range(100))))
    assert {(len(each["claims"]), len(each["evidence"])) for each in envelopes} == {(8, 8)}
    assert {round(len(load.encode(each)), -3) for each in envelopes} == {3000}
    prices = [[each["claims"][0]["value"] for each in envelopes[at : at + 5]] for at in range(0, 500, 5)]
    assert 0.15 < sum(price != min(run) for run in prices for price in run) / 500 < 0.25


def test_the_command_prints_the_chosen_rows_and_writes_their_chart(tmp_path):
    chart = tmp_path / "chart.svg"
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed",
        "merge",
        "fan-in",
        "--scale=.002",
        "--rounds=1",
        "--chart",
        chart,
    ]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], encoding="utf-8")
    assert "LangGraph: " in printed and "parse and hash: " in printed and "Faust" not in printed
    assert "In-process fan-in of 5 / LangGraph" in ElementTree.parse(chart).getroot().itertext()


def test_a_peer_that_gives_no_output_gives_no_figure(rig, tmp_path):
    (tmp_path / "claims").mkdir()
    (tmp_path / "claims" / "20111201.txt.gz").write_bytes(gzip.compress(b"site\tAA-1\t9:00am\n"))
    with pytest.raises(Incomplete, match=r"parse_and_hash\.py: 0, where 3 was due"):
        list(in_process.merge_flight(dataclasses.replace(rig, flight=tmp_path, peers_python=Path("true"))))


@pytest.mark.parametrize(("target", "verdict"), [({"at_most": 2}, "≤ 2×, holds"), ({"at_least": 5}, "≥ 5×, missed")])
def test_a_target_is_held_to_the_median_of_the_rounds_ratios(target, verdict):
    figure = Figure("cost", "µs", [2, 90, 4], "peer", [1, 10, 4], **target)
    assert [next(iter(column.cells)) for column in figures.table([figure]).columns][3:] == [
        "2.00×",
        "1.00 to 9.00",
        verdict,
    ]


@pytest.mark.kafka
def test_the_worker_and_the_relay_are_driven_to_the_end_of_their_output(rig, bootstrap, tmp_path):
    found = list(latency.latency(dataclasses.replace(rig, broker=lambda: Broker(bootstrap, tmp_path))))
    assert [figure.beside for figure in found] == ["relay"] * 4 + [""]
