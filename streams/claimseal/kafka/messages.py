"""Reading aiokafka's records, and the parts in which an oversized one travels."""

from collections.abc import Iterator

import msgspec
from aiokafka import ConsumerRecord

from claimseal.kafka.unpacking import CUT_HEADER
from claimseal.records.reasons import QuarantineReason, Refused
from claimseal.registrar.ports import Message as Message
from claimseal.registrar.ports import Outgoing
from claimseal.wire.codec import SCHEMA_ID_HEADER, with_schema_id

PART_HEADER = "part"
_READ_HERE = frozenset((CUT_HEADER, SCHEMA_ID_HEADER))


def message_of(record: ConsumerRecord) -> Message:
    message = Message(
        record.topic, record.partition, record.offset, record.timestamp, record.key, record.value, record.headers
    )
    if not record.headers or _READ_HERE.isdisjoint(dict(record.headers)):
        return message
    if size := message.header(CUT_HEADER):
        detail = (
            f"the record expands to {size[:20].decode(errors='replace')} bytes, so only its start is "
            f"quarantined; it stands whole at {record.topic}[{record.partition}]@{record.offset}"
        )
        return msgspec.structs.replace(message, refusal=Refused(QuarantineReason.TOO_LARGE, detail))
    if schema_id := message.header(SCHEMA_ID_HEADER):
        return msgspec.structs.replace(message, value=with_schema_id(schema_id, record.value or b""))
    return message


def split(record: Outgoing, message_bytes: int) -> Iterator[Outgoing]:
    """Cut a record that its topic would not take into parts, numbered `1/3`, `2/3`, `3/3`.

    The broker limits a batch's compressed size, so an input that must be quarantined whole can be larger than that.
    """
    part_bytes = message_bytes * 7 // 8
    if record.value is None or len(record.value) <= part_bytes:
        yield record
        return
    starts = range(0, len(record.value), part_bytes)
    for number, start in enumerate(starts, 1):
        headers = (*record.headers, (PART_HEADER, f"{number}/{len(starts)}".encode()))
        yield msgspec.structs.replace(record, value=record.value[start : start + part_bytes], headers=headers)


class Joiner:
    """Puts parts together again. One transaction of a partition's only writer holds them, so they are adjacent."""

    def __init__(self) -> None:
        self._parts: dict[tuple[str, int], list[bytes]] = {}

    def join(self, message: Message) -> Message | None:
        """The whole message, at the offset of its last part; None until then."""
        part = message.header(PART_HEADER)
        if part is None:
            return message
        place = (message.topic, message.partition)
        self._parts.setdefault(place, []).append(message.value or b"")
        number, _, count = part.partition(b"/")
        if number != count:
            return None
        return msgspec.structs.replace(message, value=b"".join(self._parts.pop(place)), headers=message.headers[:-1])
