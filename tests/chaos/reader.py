"""The outside consumer. It is librdkafka, which shares no code with the worker's clients."""

import contextlib
import json
import threading
from collections import Counter
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.simulation.checker import TOPICS
from tests.simulation.checker.history import place_of
from tests.simulation.reruns import history_of


class Message(NamedTuple):
    topic: str
    partition: int
    offset: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: list


def _consumer(brokers, starts, isolation):
    settings = {
        "group.id": "outside",
        "isolation.level": isolation,
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
        "fetch.min.bytes": 1 << 20,
        "fetch.wait.max.ms": 200,
        "fetch.queue.backoff.ms": 20,
    }
    consumer = Consumer(brokers.client | settings)
    consumer.assign([TopicPartition(*place, offset) for place, offset in starts.items()])
    return contextlib.closing(consumer)


def _is_end(message):
    return message.error() and message.error().code() == KafkaError._PARTITION_EOF


def offsets_in(brokers, place, span, isolation="read_committed"):
    """The offsets of that range at which a record stands."""
    found = set()
    with _consumer(brokers, {place: span.start}, isolation) as consumer:
        while True:
            for message in consumer.consume(1000, 0.1):
                if (_is_end(message) or not message.error()) and message.offset() >= span.stop:
                    return found
                if not message.error():
                    found.add(message.offset())


class Reader(threading.Thread):
    """Follows every topic through every fault, so what is judged is what a live consumer saw."""

    def __init__(self, brokers):
        super().__init__(daemon=True)
        self.topics = {topic: [] for topic in TOPICS}
        self.answered = Counter()
        """By place, the offset after the last input that has a receipt."""
        self._brokers = brokers
        self._names = {brokers.named(topic): topic for topic in TOPICS}
        self._reached = Counter()
        self._receipts = set()
        self._acknowledgements = Counter()
        self._sealed, self._merged = {}, {}
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()

    def run(self):
        starts = dict.fromkeys(self._brokers.places(*TOPICS), OFFSET_BEGINNING)
        with _consumer(self._brokers, starts, "read_committed") as consumer:
            while not self._stopping.is_set():
                for message in consumer.consume(1000, 0.1):
                    if _is_end(message):
                        self._reached[message.topic(), message.partition()] = message.offset()
                    elif not message.error():
                        self._keep(message)

    def _keep(self, read):
        topic = self._names[read.topic()]
        place = (read.topic(), read.partition(), read.offset())
        self.topics[topic].append(Message(*place, read.timestamp()[1], read.key(), read.value(), read.headers() or []))
        if topic == "receipts":
            self._note_receipt(json.loads(read.value()))
        elif topic == "sealed":
            seals = (json.loads(line)["seal"] for line in read.value().split(b"\n"))
            self._sealed.update((seal["runId"], seal["sealGeneration"]) for seal in seals)
        elif topic == "canonical" and "decisionDigest" in (result := json.loads(read.value())):
            self._merged[result["runId"]] = result["sealGeneration"]

    def _note_receipt(self, receipt):
        topic, partition, offset = place = place_of(receipt)
        if receipt["schemaVersion"] == "control-applied.v1":
            self._acknowledgements[place] += 1
        else:
            self._receipts.add(place)
            self.answered[topic, partition] = max(self.answered[topic, partition], offset + 1)

    def has_read(self, ends):
        return all(self._reached[place] >= end for place, end in ends.items())

    def unfinished(self, runs):
        """What the pipeline still owes for these runs, as counts."""
        control = [message[:3] for message in self.topics["control"]]
        inputs = [*control, *(message[:3] for message in self.topics["candidates"])]
        return +Counter(
            receipts=sum(place not in self._receipts for place in inputs),
            acknowledgements=sum(self._acknowledgements[place] < self._brokers.partitions for place in control),
            results=sum(self._merged.get(run, 0) < self._sealed.get(run, 1) for run in runs),
        )

    def history(self):
        return history_of(self.topics, self._brokers.partitions)
