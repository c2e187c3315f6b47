"""An export that was taken at any moment is restored to another partition count, by a process that dies at any step.

The new deployment then gets every old input again, and one more revocation. Its results are judged by the checker's
own liveness rules, against the revocations that the old journal had accepted in any partition.
"""

import contextlib
import json
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgspec
import rfc8785

from claimseal.errors import ClaimsealError
from claimseal.history.journals import LogJournal
from claimseal.history.reader import History
from claimseal.journal.chain import ChainState, JournalStart, chained
from claimseal.journal.replay import Replayer
from claimseal.operations import restoring
from claimseal.records.canonical import encode
from claimseal.records.journal import decode_entry
from claimseal.registrar import loading
from claimseal.registrar.batch import Observer, Registrar
from claimseal.registrar.ports import Topic
from claimseal.registrar.store import LocalCopy
from claimseal.runs.partitioning import partition_of
from tests import builders
from tests.simulation import agents, archivist, registrars, reruns, workload
from tests.simulation.checker import Violation
from tests.simulation.checker.history import place_of
from tests.simulation.checker.reference import digest_of, unsigned
from tests.simulation.checker.revocations import fault_in
from tests.simulation.world import World, run_alone

EVENTS = ("restored", "restore dies", "restore finishes a revocation")
_FAULTS = (
    "crash after fencing",
    "rejected write",
    "crash before the commit",
    "aborted commit",
    "crash after the commit",
)
_MOST_TURNS = 40_000


class Target:
    """A `RestoreTarget`. A restore has an event loop of its own, so no time passes in its calls."""

    name = "the simulation"

    def __init__(self, world):
        self.world = world
        self.deployment = archivist.Client(world, Path())
        self.deployment.is_still = True

    async def exists(self):
        return True

    @contextlib.asynccontextmanager
    async def create(self, needs):
        yield self.world.broker.partitions, lambda partition: contextlib.nullcontext(self.log(partition))

    def log(self, partition):
        return _InstantLog(SimpleNamespace(world=self.world, partition=partition), registrars.Host(None))


class _InstantLog(registrars.FailingLog):
    async def _travel(self):
        pass

    async def fetch(self, wait_ms, paused=()):
        return await super().fetch(0, paused)


def restores_soundly(old_world, history, hosts):
    chance, signer = old_world.random, hosts[0].options.signer
    entries = _cut(history, chance)
    if not any(entries):
        return []
    world = World(chance.random(), chance.choice((1, 2, 3, 5)))
    world.jumped_ms, world.seen = old_world.jumped_ms + old_world.elapsed_ms + chance.choice((0, 10**7)), old_world.seen
    target, (lines, exported) = Target(world), _export(history, entries)
    with contextlib.closing(world):
        faults = _restore(target, lines, hosts[0].options)
        restored = {
            each.value for each in world.broker.history().topics["canonical"] + world.broker.committed("shadow")
        }
        if not any(entry["step"] == "erasure" for part in history.journal for entry in part):
            faults += [f"{data[:200]} was not restored" for data in exported if data not in restored]
        accepted = _accepted(history, entries)
        faults += _judged(world, accepted)
        fresh = [registrars.Host(host.options) for host in hosts]
        owners = [registrars.Owner(world, partition, fresh) for partition in range(world.broker.partitions)]
        mergers = agents.Agents(world, signer)
        _send_again(world, history, signer)
        if not world.run_until(lambda: not mergers.busy and all(each.is_at_rest for each in owners), _MOST_TURNS):
            faults.append(f"it never came to rest. {[each.stopped for each in owners]}")
        else:
            faults += _judged(world, accepted)
            faults += map(str, reruns.replay(world.broker.history()))
            try:
                History(LogJournal(target.deployment)).verify()
            except ClaimsealError as error:
                faults.append(f"its journal does not verify: {error}")
    return [Violation(4, f"after a restore to {world.broker.partitions} partitions: {each}") for each in faults]


def _cut(history, chance):
    """Each partition is read at a moment of its own, most often just as a control record is taken."""
    entries = [entry for part in history.journal for entry in part]
    moments = [entry["timeMs"] for entry in entries if entry["step"] == "sweep" and "published" in entry]
    moment_ms = chance.choice(chance.choice((moments, moments, [])) or [entry["timeMs"] for entry in entries])
    counts = [sum(entry["timeMs"] < moment_ms for entry in part) + chance.randint(-3, 6) for part in history.journal]
    return [part[: max(count, 0)] for part, count in zip(history.journal, counts, strict=True)]


def _export(history, entries):
    chain, results = ChainState(), []
    lines = [chain.add(encode(JournalStart(history.partitions)))]
    for partition, part in enumerate(entries):
        journal = [each.value for each in history.topics["journal"] if each.partition == partition]
        lines += [chain.add(data, partition) for data in journal[: len(part)]]
        published = {each for entry in part for each in entry.get("published", ())}
        outputs = (each.value for each in history.topics["canonical"] + history.topics["shadow"])
        results += (own := [data for data in outputs if digest_of(unsigned(json.loads(data))) in published])
        lines += map(chain.add, own)
    return [("the export", line) for line in (*lines, chain.end)], results


def _restore(target, lines, options):
    """Until it finishes. After each death, a worker or a reader that starts must refuse what is half done."""
    world, faults = target.world, []
    with (
        mock.patch.object(restoring, "wall_ms", world.now_ms),
        mock.patch.object(loading, "BATCH_BYTES", world.random.choice((1, 3000, loading.BATCH_BYTES))),
    ):
        for is_last in (False, False, True):
            world.rates = {} if is_last else dict.fromkeys(_FAULTS, world.random.choice((0.005, 0.02, 0.05)))
            try:
                restored = restoring.restore(chained(lines, "the export"), target, signer=options.signer)
                break
            except registrars.Stopped:
                world.rates = {}
                world.note("restore dies")
                world.jumped_ms += 60_000
                for partition in range(world.broker.partitions):
                    world.broker.fence(partition)  # as Kafka ends a transaction that times out
                for partition in range(world.broker.partitions):
                    faults += _served_too_soon(target, partition, options)
    world.rates = {}
    world.note("restored")
    world.seen["restore finishes a revocation"] += bool(restored.new_versions)
    return faults


def _served_too_soon(target, partition, options):
    broker = target.world.broker
    last = [each.value for each in broker.committed(Topic.JOURNAL) if each.partition == partition][-1:]
    if not last or json.loads(last[0])["record"]["part"] == "end":
        return []
    with contextlib.suppress(ClaimsealError), contextlib.closing(LocalCopy()) as store:
        run_alone(
            Registrar(target.log(partition), store, partition, broker.partitions, options, Observer()).take_over()
        )
        return [f"partition {partition} was served before its restore had finished"]
    with contextlib.suppress(ClaimsealError):
        History(LogJournal(target.deployment)).verify()
        return ["half a restore verifies"]
    return []


def _accepted(history, entries):
    """The control records that any partition had taken, in order."""
    places = {place_of(entry) for part in entries for entry in part if entry.get("channel") == "control"}
    return [history.accepted[place] for place in sorted(places & history.accepted.keys())]


def _send_again(world, history, signer):
    for message in history.topics["candidates"]:
        world.broker.append(Topic.CANDIDATES, message.partition % world.broker.partitions, message.key, message.value)
    record = builders.revocation(world.random.choice(workload.PAGES), name="after the restore")
    if signer:
        record["signature"] = {"keyId": "ops", "value": workload.signer("ops").sign(rfc8785.dumps(record)).value}
    world.broker.append(Topic.CONTROL, 0, None, json.dumps(record).encode())


def _standing(history, accepted_before):
    """With each version that a revocation withdrew, whether or not its derived revocation was ever read."""
    standing = {}
    # A candidate that was restored while parked has its old place in its receipt, where another now stands.
    places = (place_of(each) for each in history.receipts if each["status"] == "ACCEPTED")
    controls = dict.fromkeys(place for place in places if place[0] == "control" and place in history.inputs)
    for record in (*accepted_before, *map(history.record_at, controls)):
        if record["schemaVersion"] == "revocation.v1":
            standing[record["revocationId"]] = record["target"]
        elif record["schemaVersion"] == "reinstatement.v1":
            standing.pop(record["revocationId"], None)
        elif record["schemaVersion"] == "erasure.v1" and "source" in record:
            standing[record["erasureId"]] = {"kind": "source", "id": record["source"]}
    for event in history.read("revocation-event.v1", "revocations"):
        source = f"result:{event['runId']}@{event['revokedVersion']}"
        standing[source] = {"kind": "source", "id": source}
    return standing


def _judged(world, accepted_before):
    history, versions, replayer = world.broker.history(), defaultdict(list), Replayer()
    standing = _standing(history, accepted_before)
    for message in history.topics["journal"]:
        for version in replayer.apply(decode_entry(message.value)).versions:
            versions[version.result.run_id].append(version)
            if message.partition != partition_of(version.result.run_id, history.partitions):
                yield f"{version.result.run_id} is on the wrong partition"
    for run, found in versions.items():
        numbers, first = [each.result.result_version for each in found], found[0].result
        if numbers != list(range(numbers[0], numbers[-1] + 1)) or (numbers[0] > 1 and first.reason != "ERASED"):
            yield f"{run} has the versions {numbers}"
        if (latest := found[-1]).result.status == "PUBLISHED":
            envelopes = [msgspec.json.decode(each.record) for each in latest.sealed.candidates]
            result, decision = json.loads(latest.result_bytes), json.loads(latest.decision_bytes)
            if fault := fault_in(result, envelopes, decision, standing.values()):
                yield f"{run}@{numbers[-1]} is the latest although {fault}"
