"""Taking a journal's steps again, with no broker, clock, model or store."""

from claimseal.errors import ClaimsealError
from claimseal.records.journal import JournalEntry
from claimseal.runs.effects import Effects
from claimseal.runs.machine import Machine
from claimseal.runs.table import Table


class Replayer:
    """Partitions may interleave. With `journal`, each step writes its entry again, to be compared or exported."""

    def __init__(self, *, journal: bool = False) -> None:
        self.machines: dict[int, Machine] = {}
        self._sequences: dict[int, int] = {}
        self._journal = journal

    def apply(self, entry: JournalEntry) -> Effects:
        """Take a partition's next step. A gap is an error, since all that follows it would be wrong."""
        expected = self._sequences.get(entry.partition, 0) + 1
        if entry.sequence != expected:
            raise ClaimsealError(
                f"the journal of partition {entry.partition} has entry {entry.sequence} where {expected} belongs; "
                "records are missing or out of order"
            )
        self._sequences[entry.partition] = expected
        return self.take(entry)

    def take(self, entry: JournalEntry) -> Effects:
        """Take a step whatever its number, as when one run's entries are picked from a journal."""
        machine = self.machines.get(entry.partition)
        if machine is None:
            machine = Machine(Table(), partition=entry.partition, partitions=entry.partitions, journal=self._journal)
            self.machines[entry.partition] = machine
        if machine.sweeping != (entry.step == "sweep"):
            raise ClaimsealError(f"entry {entry.sequence} of partition {entry.partition} cannot follow the one before")
        machine.replay(entry)
        machine.table.committed()
        return machine.drain()
