"""Guarantee 6, as far as it can be judged without the product: the journal is whole. `reruns.replay` does the rest."""

from collections import Counter

from tests.simulation.checker.history import place_of
from tests.simulation.checker.reference import digest


def the_chain_is_whole(history):
    for partition, entries in enumerate(history.journal):
        lines = [message.value for message in history.topics["journal"] if message.partition == partition]
        for number, (entry, previous) in enumerate(zip(entries, [None, *map(digest, lines)], strict=False), 1):
            if (entry["sequence"], entry.get("previous")) != (number, previous):
                yield f"the journal of partition {partition} is broken at entry {number}"
                break
        failed = (entry["sequence"] for entry in entries if entry.get("failed"))
        yield from (f"the core raised in step {sequence} of partition {partition}" for sequence in failed)
    entries = [entry for entries in history.journal for entry in entries]
    journalled = {place_of(entry) for entry in entries if "place" in entry}
    yield from (f"{place} is not in the journal" for place in history.inputs.keys() - journalled)
    published = Counter(each for entry in entries for each in entry.get("published", ()))
    if published != Counter(history.results_by_digest.keys()):
        yield f"the journal names {published.total()} results, which are not the {len(history.results)} published"
