"""What an orchestrator hands to a worker."""

from typing import Self

import msgspec

from claimseal.errors import ClaimsealError
from claimseal.records.base import Written
from claimseal.records.fleet import Input, Producer
from claimseal.records.outputs import RecheckRequest


class Task(Written, frozen=True):
    """One attempt of one producer. It can be pickled or sent as JSON, and holds no secret."""

    run_id: str
    node: str
    fence: int = 1
    inputs: tuple[Input, ...] = ()
    source_epoch: int = 0
    authorization_epoch: int = 0
    policy: str = ""
    """The digest or the name under which the run was opened."""
    recheck: RecheckRequest | None = None
    """The tie that this task is to settle, if it came from `Run.rechecks`."""

    @property
    def producer(self) -> Producer:
        return Producer(self.node, str(self.fence), self.fence)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError as error:
            raise ClaimsealError(f"not a task: {error}") from error
