"""What operators and disks do to a pipeline. After some it must carry on, and after the rest it must stop."""

from claimseal.registrar import continuity
from claimseal.registrar.inbox import INPUTS
from claimseal.registrar.ports import Topic
from tests.simulation.checker import Violation
from tests.simulation.registrars import FailingLog, Host
from tests.simulation.world import run_alone

MADE_AGAIN = (Topic.CANDIDATES, Topic.CONTROL, Topic.FORWARDED, Topic.RUNS, Topic.JOURNAL)
FATAL = (*(f"{topic} made again" for topic in MADE_AGAIN), "copied to other offsets", "older copy restored")
_MOST_TURNS = 3000


def diagnosis(owner):
    """What `doctor` says of the owner's partition."""
    log = FailingLog(owner, Host(None))

    async def examine():
        changelog = owner.world.broker.logs[Topic.RUNS, owner.partition]
        still_open = (offset for offset, (_, transaction) in enumerate(changelog) if transaction.state == "open")
        return await continuity.diagnose(log, owner.partition, next(still_open, len(changelog)))

    return run_alone(examine())


def ends_in_a_stop(world, owner, accident, backup):
    """Strike a pipeline that is at rest. Its owner must stop with nothing more journalled, and `doctor` must agree."""
    broker = world.broker
    if not owner.is_up_to_date or not _strike(world, owner, accident, backup):
        return []
    world.note(accident, owner.partition)
    journalled, sent, struck_ms = len(broker.logs[Topic.JOURNAL, owner.partition]), _sent(broker), world.now_ms()
    if not world.run_until(lambda: owner.stopped, _MOST_TURNS):
        return [Violation(1, f"the registrar went on after the accident: {accident}")]
    steps = broker.logs[Topic.JOURNAL, owner.partition][journalled:]
    if accident.endswith("made again") and _sent(broker) > sent:  # by a slow agent, and before the next look at the ids
        steps = [message for message, _ in steps if message and message.time_ms > struck_ms + 2 * continuity.CHECK_MS]
    if steps:
        return [Violation(1, f"the registrar took steps after the accident: {accident}")]
    if (diagnosis(owner) or "").partition(" --accept")[0] != owner.stopped.partition(" --accept")[0]:
        return [Violation(1, f"the doctor does not say: {owner.stopped}")]
    return []


def _sent(broker):
    return sum(len(log) for (topic, _), log in broker.logs.items() if topic in INPUTS)


def _has_committed(log):
    return any(message and transaction.state == "committed" for message, transaction in log)


def _strike(world, owner, accident, backup):
    """Returns whether anything was lost."""
    broker, partition = world.broker, owner.partition
    if accident == "older copy restored":
        kept = backup.get((Topic.RUNS, partition), ())
        if len(kept) > owner.registrar.store.checkpoint.last_offset:
            return False
        host = owner.host
        owner.shut_down()
        broker.restore(backup)
        if world.random.random() < 0.5 and _has_committed(kept):  # a worker that cannot tell comes first
            owner.start_on(Host(host.options))
            world.run_until(lambda: owner.has_caught_up, _MOST_TURNS)
            owner.shut_down()
            broker.compact(partition, 0)
        owner.start_on(host)
    elif accident == "copied to other offsets":
        if not any(message for message, _ in broker.logs[Topic.CONTROL, 0]):
            return False
        owner.kill()
        broker.move(shift=world.between(1, 3))
    else:
        topic = Topic(accident.split()[0])
        if topic is Topic.RUNS or world.random.random() < 0.5:  # or else it must notice while it serves
            owner.kill()
        broker.make_again(topic)
    return True
