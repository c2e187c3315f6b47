"""Sending records to the pipeline, and reading what it writes."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import MessageSizeTooLargeError
from aiokafka.partitioner import murmur2

from claimseal.errors import ClaimsealError
from claimseal.runners.kafka import topics
from claimseal.runners.kafka.connection import Connection
from claimseal.runners.kafka.messages import Joiner, Message
from claimseal.runners.kafka.topics import Topic

PATIENCE_SECONDS = 60

_CANDIDATE_SCHEMAS = {
    "run-opened.v1",
    "run-amended.v1",
    "attempt-started.v1",
    "result-envelope.v1",
    "producer-closed.v1",
}
_CLIENT_TOPICS = (Topic.CANDIDATES, Topic.CONTROL)

Offsets = Mapping[tuple[Topic, int], int]


class Sent(msgspec.Struct, frozen=True):
    """Where the broker put a record."""

    topic: str
    partition: int
    offset: int


class _Address(msgspec.Struct, rename="camel"):
    schema_version: str = ""
    run_id: str | None = None


def partition_of(run_id: str, partitions: int) -> int:
    """The partition that owns a run: the one that Java's default partitioner picks for that key."""
    return int(murmur2(run_id.encode()) & 0x7FFFFFFF) % partitions


def route(record: bytes) -> tuple[Topic, str | None]:
    """A record's topic and run. What cannot be read goes to `candidates`, to be quarantined with its reason."""
    try:
        address = msgspec.json.decode(record, type=_Address)
    except (ValueError, RecursionError):
        return Topic.CANDIDATES, None
    return Topic.CANDIDATES if address.schema_version in _CANDIDATE_SCHEMAS else Topic.CONTROL, address.run_id


@contextlib.asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator["Client"]:
    """A client for the block. An unreachable broker or a missing topic raises ClaimsealError."""
    sizes = {"max_request_size": topics.INPUT_MESSAGE_BYTES - 1024, "max_batch_size": 512 << 10}
    async with connection.reached(), connection.producer(**sizes) as producer:
        cluster = await producer.client.fetch_all_metadata()  # asking by name could create a topic
        counts = {topic: len(cluster.partitions_for_topic(connection.topic(topic)) or ()) for topic in Topic}
        if not any(counts.values()):
            raise topics.missing(connection, "*")
        yield Client(connection, producer, counts)


class Client:
    def __init__(self, connection: Connection, producer: AIOKafkaProducer, counts: dict[Topic, int]) -> None:
        self.connection = connection
        self.partitions = max(counts.values())
        self._producer = producer
        self._counts = counts

    async def send(self, records: Iterable[bytes]) -> list[Sent]:
        """Send each record to its topic and its run's partition, in order, and wait until Kafka has them all."""
        pending = [await self.enqueue(record) for record in records]
        return await self.delivered(pending)

    async def enqueue(self, record: bytes) -> "asyncio.Future[Sent]":
        """Start sending one record. Pass what this returns to `delivered`."""
        topic, run_id = route(record)
        count = len(self._partitions(topic))
        partition = 0 if run_id is None else partition_of(run_id, count)
        key = None if run_id is None else run_id.encode()
        try:
            future: asyncio.Future[Sent] = await self._producer.send(
                self.connection.topic(topic), record, key, partition
            )
        except MessageSizeTooLargeError:
            raise ClaimsealError(
                f"a record of {len(record):,} bytes is too large for the {topic} topic, "
                f"which takes {topics.INPUT_MESSAGE_BYTES >> 20} MiB. Send a large body as an artifact."
            ) from None
        return future

    async def delivered(self, pending: Iterable["asyncio.Future[Sent]"]) -> list[Sent]:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return [Sent(found.topic, found.partition, found.offset) for found in await asyncio.gather(*pending)]
        except TimeoutError:
            raise ClaimsealError(
                f"Kafka did not acknowledge every record in {PATIENCE_SECONDS} s. Sending them again is safe."
            ) from None

    async def ends(self, *names: Topic, partition: int | None = None) -> dict[tuple[Topic, int], int]:
        """The offset at which each partition's next record will stand. Pass it to `read` as `start`."""
        places = self._places(names, partition)
        async with self.connection.consumer(isolation_level="read_uncommitted") as consumer:
            return {places[place]: end for place, end in (await consumer.end_offsets(list(places))).items()}

    async def read(
        self, *names: Topic, follow: bool = False, start: Offsets | None = None, partition: int | None = None
    ) -> AsyncGenerator[Message]:
        """Committed messages, in each partition's order, from `start` or the oldest kept.

        It ends where the topics ended when it began, unless it is to `follow` them. To leave it early, wrap it in
        `contextlib.aclosing`.
        """
        places = self._places(names, partition)
        ends = {} if follow else await self.ends(*names, partition=partition)
        inputs = {self.connection.topic(topic) for topic in _CLIENT_TOPICS}
        joiner = Joiner()
        async with self.connection.consumer(auto_offset_reset="earliest", fetch_max_wait_ms=100) as consumer:
            consumer.assign(list(places))
            for place, name in places.items():
                if start and name in start:
                    consumer.seek(place, start[name])
            while follow or any([await consumer.position(place) < ends[name] for place, name in places.items()]):
                for place, records in (await consumer.getmany(timeout_ms=1000 if follow else 50)).items():
                    for record in records:
                        message = Message.of(record)
                        whole = message if record.topic in inputs else joiner.join(message)
                        if whole and (follow or record.offset < ends[places[place]]):
                            yield whole

    def _partitions(self, topic: Topic) -> range:
        if not self._counts[topic]:
            raise topics.missing(self.connection, topic)
        return range(self._counts[topic])

    def _places(self, names: Iterable[Topic], only: int | None) -> dict[TopicPartition, tuple[Topic, int]]:
        return {
            TopicPartition(self.connection.topic(topic), partition): (topic, partition)
            for topic in names
            for partition in self._partitions(topic)
            if only is None or partition == only
        }
