"""The policies that a partition knows, and the keys that they list."""

from msgspec import Raw

from claimseal.records.admission import Admitted
from claimseal.records.control import Revocation
from claimseal.records.journal import Channel
from claimseal.records.policy import DEFAULT_POLICY, Key, Policy
from claimseal.records.policy_reading import policy_from_json
from claimseal.records.reasons import QuarantineReason, Refused
from claimseal.records.shapes import quote
from claimseal.records.signatures import authorize
from claimseal.runs.rows import PARTITION, SIGNER_KEY, PolicyAlias, Standing, StoredPolicy
from claimseal.runs.step import MachineStep
from claimseal.runs.table import Table

_LATEST = "latest"
_PINNED = "pinned"
_KEYRING = "keyring"
"""The latest policy that lists keys. Its keys hold for every run, or naming an older policy would evade them."""


def publish(table: Table, policy: Policy, *, digest_only: bool) -> None:
    _store(table, policy, *(() if digest_only else (_LATEST, "name:" + policy.name)))


def is_current(table: Table, policy: Policy) -> bool:
    """Whether publishing it would change nothing."""
    return table.get(PARTITION, PolicyAlias, _LATEST) == PolicyAlias(policy.digest)


def check_keeps_keys(table: Table, policy: Policy) -> None:
    """Anyone who can read control can send a signed record again, so that must not bring back old keys."""
    if policy.keys and (current := keyring(table)) and current.keys != policy.keys:
        detail = "policy: this record was sent before, and the keys have changed since; sign it with a new publishedAt"
        raise Refused(QuarantineReason.ID_REUSED, detail)


def pin(table: Table, policy: Policy | None) -> None:
    if policy is None:
        table.delete(PARTITION, PolicyAlias, _PINNED)
    else:
        _store(table, policy, _PINNED)


def by_digest(table: Table, digest: str) -> Policy:
    stored = table.get(PARTITION, StoredPolicy, digest)
    if stored is None:
        raise LookupError(f"the table has lost the policy {digest}")
    return policy_from_json(bytes(stored.content))


def resolve(table: Table, reference: str | None) -> Policy | None:
    """The policy that a run gets when it names this one, or none. None if it is not known yet."""
    alias = table.get(PARTITION, PolicyAlias, _PINNED) or table.get(
        PARTITION, PolicyAlias, _LATEST if reference is None else "name:" + reference
    )
    if alias is not None:
        return by_digest(table, alias.digest)
    if reference is not None and table.get(PARTITION, StoredPolicy, reference):
        return by_digest(table, reference)
    if reference in (None, DEFAULT_POLICY.name, DEFAULT_POLICY.digest):
        _store(table, DEFAULT_POLICY)  # a later release may have another default; this run must not
        return DEFAULT_POLICY
    return None


def overruled(reference: str | None, policy: Policy) -> str | None:
    """A warning, if a run does not get the policy that it named."""
    if reference in (None, policy.name, policy.digest):
        return None
    return f"policy: the run names {quote(reference)}, but is merged under {quote(policy.name)}"


def keyring(table: Table) -> Policy | None:
    alias = table.get(PARTITION, PolicyAlias, _KEYRING)
    return by_digest(table, alias.digest) if alias else None


def keys_in_force(table: Table) -> dict[str, Key]:
    listed = policy.keys if (policy := keyring(table)) else {}
    return {key_id: key for key_id, key in listed.items() if not table.get(PARTITION, Standing, SIGNER_KEY + key_id)}


def check_signature(step: MachineStep, admitted: Admitted, channel: Channel) -> str | None:
    """The id of the key that signed the record, if keys are in force."""
    policy = keyring(step.table)
    if policy is None or channel == "internal":
        return None
    record = admitted.record
    key_id = record.signature.key_id if record.signature else ""
    if step.partition_row(Standing, SIGNER_KEY + key_id):
        raise Refused(QuarantineReason.BAD_SIGNATURE, f"signature: the key {quote(key_id)} has been revoked")
    authorize(record, admitted.unsigned, policy.keys)
    if isinstance(record, Revocation) and (record.target.kind, record.target.id) == ("key", key_id):
        detail = "signature: a key cannot revoke itself, as that could leave no operator key; sign with another one"
        raise Refused(QuarantineReason.BAD_SIGNATURE, detail)
    return key_id


def _store(table: Table, policy: Policy, *aliases: str) -> None:
    if table.get(PARTITION, StoredPolicy, policy.digest) is None:
        table.put(PARTITION, policy.digest, StoredPolicy(Raw(policy.json)))
    for alias in (*aliases, _KEYRING) if policy.keys else aliases:
        table.put(PARTITION, alias, PolicyAlias(policy.digest))
