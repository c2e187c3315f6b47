"""A Kafka record as claimseal reads it, and the parts in which an oversized one travels."""

from collections.abc import Iterator

import msgspec
from aiokafka import ConsumerRecord

Headers = tuple[tuple[str, bytes], ...]

PART_HEADER = "part"
PART_BYTES = 48 << 20


class Message(msgspec.Struct, frozen=True):
    """`time_ms` is when the broker appended it. A tombstone's `value` is None."""

    topic: str
    partition: int
    offset: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()

    @classmethod
    def of(cls, record: ConsumerRecord) -> "Message":
        return cls(
            record.topic, record.partition, record.offset, record.timestamp, record.key, record.value, record.headers
        )

    def header(self, name: str) -> bytes | None:
        return next((value for found, value in self.headers if found == name), None)


def split(value: bytes, headers: Headers) -> Iterator[tuple[bytes, Headers]]:
    """Cut a value into parts that a topic takes, numbered `1/3`, `2/3`, `3/3`."""
    starts = range(0, len(value), PART_BYTES)
    for number, start in enumerate(starts, 1):
        yield value[start : start + PART_BYTES], (*headers, (PART_HEADER, f"{number}/{len(starts)}".encode()))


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
