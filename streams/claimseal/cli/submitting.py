"""Sending one control record, and saying what became of it."""

import getpass
from typing import TYPE_CHECKING

from claimseal.cli.options import option
from claimseal.cli.terminal import warn

if TYPE_CHECKING:
    from claimseal.records.control import ControlRecord
    from claimseal.records.outputs import Receipt
    from claimseal.records.signatures import Signer
    from claimseal.runners.kafka.connection import Connection

_RECEIPT_SECONDS = 10

actor_option = option("--actor", default=getpass.getuser, show_default="your user name", help="Who is doing this.")


def submit(connection: "Connection", record: "ControlRecord", signer: "Signer | None") -> "Receipt | None":
    """Returns the receipt, or None if Kafka has the record and no worker has answered. A refusal exits with 1."""
    import asyncio
    import contextlib

    from claimseal.errors import ClaimsealError
    from claimseal.records.admission import to_wire
    from claimseal.runners.kafka.client import connect
    from claimseal.runners.port import Topic

    async def send() -> "Receipt | None":
        async with connect(connection) as client:
            start = await client.ends(Topic.RECEIPTS, Topic.JOURNAL)
            places = await client.send([to_wire(record, signer)])
            if not any(end for (topic, _), end in start.items() if topic is Topic.JOURNAL):
                return None  # no worker has ever run, as when a new deployment gets its first policy
            with contextlib.suppress(ClaimsealError):
                async with contextlib.aclosing(client.receipts(places, start, _RECEIPT_SECONDS)) as receipts:
                    return (await anext(receipts))[1]
            return None

    receipt = asyncio.run(send())
    if receipt is None:
        warn("Kafka has the record, and no worker has answered yet. It is judged when one does.")
    elif receipt.reason:
        warn(f"Refused: {receipt.reason}: {receipt.detail}")
        raise SystemExit(1)
    elif receipt.detail:
        warn(receipt.detail)
    return receipt
