"""One machine with its clock, its mergers and its control topic in the test's hands."""

import json

from claimseal.merging import merge_set
from claimseal.records.journal import Settings
from claimseal.records.limits import Limits
from claimseal.records.outputs import Place
from claimseal.runs.effects import Stream
from claimseal.runs.machine import Machine
from claimseal.runs.table import Table

START_MS = 1_800_000_000_000


class Bench:
    def __init__(self, policy=None, *, merging=True, store=None, **machine):
        self.now_ms = START_MS
        self.merging = merging
        self.in_flight, self.outputs, self.notes = [], [], []
        limits = Limits(**machine.pop("limits", {}))
        self.machine = Machine(Table(store), **machine)
        self.machine.configure(Settings(limits, pinned_policy=policy), self.now_ms)

    def send(self, *records, channel="file"):
        """Returns what each receipt says: its reason if it has one, else its status."""
        start = len(self.outputs)
        for record in records:
            data = record if isinstance(record, bytes) else json.dumps(record).encode()
            self.machine.receive(data, Place(file="test", line=len(self.outputs)), channel, self.now_ms)
            self.settle()
        return self.verdicts(start)

    def wait(self, seconds):
        start = len(self.outputs)
        self.now_ms += int(seconds * 1000)
        while self.machine.tick(self.now_ms, self.now_ms):
            self.settle()
        return self.verdicts(start)

    def propose(self, sealed):
        self.machine.propose(merge_set(sealed), self.now_ms)
        self.settle()

    def settle(self):
        while self.machine.sweeping:
            self.machine.sweep(self.now_ms)
        effects = self.machine.drain()
        self.outputs += effects.outputs
        self.notes += effects.notes
        for sealed in effects.sealed:
            if self.merging and not sealed.seal.awaits:
                self.propose(sealed)
            else:
                self.in_flight.append(sealed)
        self.send(*(each.data for each in effects.outputs if each.stream is Stream.CONTROL), channel="internal")

    def verdicts(self, start):
        receipts = [each.receipt for each in self.outputs[start:] if each.stream is Stream.RECEIPTS and each.receipt]
        return [str(receipt.reason or receipt.status) for receipt in receipts]

    def records(self, stream):
        return [json.loads(each.data) for each in self.outputs if each.stream == stream]

    @property
    def latest(self):
        return self.records("canonical")[-1]

    def story(self, run="r", stream="canonical"):
        """Each version in a word: its one answer's value or outcome, or else its status."""
        results = [each for each in self.records(stream) if each["runId"] == run and "resultVersion" in each]
        assert [each["resultVersion"] for each in results] == list(range(1, len(results) + 1))
        firsts = [each["answers"][0] if each["answers"] else {"outcome": each["status"]} for each in results]
        return [answer.get("value", answer["outcome"]) for answer in firsts]
