"""The step that ends release 0.1.0's behaviour in a partition. Each takes it once, at take-over, after any sweep.

Until then `step.legacy` is true, and a step must give what 0.1.0 gave, or old journals would not replay. So guard any
change to what a step does or writes with it. Three things need no guard:

- The merge. A replay applies the journalled proposals, and never merges.
- Admission. An old entry is taken at its word: what it holds as a record skips `check_coherence`, and what it holds
  as unreadable is refused, even if this release knows its type or its keys. No new record arrives before the upgrade.
- The index of sources, which always holds both readings. An old sweep's entries name the runs that it visited.
"""

from collections import defaultdict

from msgspec.structs import replace

from claimseal.records import legacy
from claimseal.records.admission import Admitted
from claimseal.records.base import schema_version
from claimseal.records.control import Target
from claimseal.records.limits import CONTROL_LIMITS
from claimseal.records.outputs import Place
from claimseal.records.protocol import PROTOCOL_VERSION, LaterRelease, demands_later_release
from claimseal.records.reasons import QuarantineReason, Refused
from claimseal.records.sealed import Candidate
from claimseal.records.shapes import quote
from claimseal.runs import revocation
from claimseal.runs.active_revocations import revoked_keys, standing
from claimseal.runs.policies import keys_in_force
from claimseal.runs.receipts import Arrival
from claimseal.runs.rows import PARTITION, Revoked, Sealed, Standing, Sweep, Upgraded, standing_keys
from claimseal.runs.step import MachineStep
from claimseal.runs.table import Table


def begin(step: MachineStep) -> None:
    """Key the standing revocations as sources are read today, and start a sweep for what they kill now.

    Each also keeps the old reading, which joined some sources that are now two, so nothing comes back to life.
    """
    step.put("", Upgraded(PROTOCOL_VERSION))
    by_key: dict[str, dict[str, Target]] = defaultdict(dict)
    for key in sorted(step.table.rows(PARTITION, Standing)):
        step.table.delete(PARTITION, Standing, key)
    for revocation_id, row in sorted(step.table.rows(PARTITION, Revoked).items()):
        if row.standing:
            target = row.target.as_legacy()
            step.put(revocation_id, replace(row, target=target))
            for key in standing_keys(target):
                by_key[key][revocation_id] = target
    for key, targets in by_key.items():
        step.put(key, Standing(targets))
    if targets_to_revisit(step.table):
        step.put("", Sweep("upgrade", Place(), ""))


def targets_to_revisit(table: Table) -> list[Target]:
    revoked = table.rows(PARTITION, Revoked).values()
    return [row.target for row in revoked if row.standing and row.target.kind in ("source", "key")]


def visit(step: MachineStep) -> tuple[bool, int]:
    """Withdraw what is dead in today's reading and was live in the old one, such as a revoked key's review."""
    cited = standing(step, step.table.rows(step.run_id, Candidate).values())
    key_ids = set[str]().union(*(row.seal.signing_keys for row in step.table.rows(step.run_id, Sealed).values()))
    targets = {each: target for each, target in cited.items() if target.kind == "source"} | revoked_keys(step, key_ids)
    done = [revocation.revoke(step, each, target, again=True) for each, target in targets.items()]
    return any(touched for touched, _ in done), sum(derived for _, derived in done)


def refusal_of(admitted: Admitted) -> Refused:
    """For a record that release 0.1.0 refused, and that this one would admit."""
    name = schema_version(type(admitted.record))
    if name in legacy.RECORD_TYPES:
        return Refused(QuarantineReason.MALFORMED, "it holds a name or a value that release 0.1.0 did not take")
    return Refused(QuarantineReason.UNKNOWN_SCHEMA, f"schemaVersion: {quote(name)} is not known")


def check_not_later(table: Table, refused: Arrival) -> None:
    """A later release would accept it. To quarantine it here would set the partitions at odds."""
    if len(refused.data) <= CONTROL_LIMITS.record_bytes and demands_later_release(refused.data, keys_in_force(table)):
        raise LaterRelease(
            f"the record at {refused.place}", ", or pass --quarantine-later-records if it was sent by mistake"
        )
