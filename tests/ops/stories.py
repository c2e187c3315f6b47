"""Runs to operate on, and reading what became of them."""

from itertools import count

from claimseal.runs.partitioning import partition_of
from tests.builders import envelope, opened


def lone(run, source, value=1, **opening):
    return [opened("a", run=run, **opening), envelope("a", value, source, run=run)]


def disputed(run, source, **opening):
    """`a` says 1 on this source, and `b` says 2 on one of its own."""
    return [opened("a", "b", run=run, **opening), envelope("a", 1, source, run=run), envelope("b", 2, run=run)]


def run_on(partitions, stem, among=4):
    return next(run for number in count() if partition_of(run := f"{stem}-{number}", among) in partitions)


def story(results, run):
    """Each version in a word: its one answer's value or outcome, or else its status."""
    own = [each for each in results if each.get("runId") == run and "resultVersion" in each]
    firsts = [each["answers"][0] if each["answers"] else {"outcome": each["status"]} for each in own]
    return [answer.get("value", answer["outcome"]) for answer in firsts]


def reached(pipeline, runs, version=1, topic="canonical"):
    """Wait until each of the runs has this version."""
    return pipeline.wait(topic, len(runs), lambda each: each["runId"] in runs and each.get("resultVersion") == version)
