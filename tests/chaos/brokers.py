"""The three brokers: what they say of themselves, and changing a topic's settings under a running pipeline."""

import asyncio
import contextlib

from aiokafka.conn import create_conn
from aiokafka.protocol.coordination import FindCoordinatorRequest
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec

from tests.kafka.harness import PATIENCE_SECONDS, eventually

PROPERTIES = {
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "3000",
    "leader.imbalance.check.interval.seconds": "2",
    "log.cleaner.backoff.ms": "200",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
}
"""Only so that Kafka notices a fault sooner than it does by default."""
GROUP, TRANSACTION = 0, 1

_IMPATIENT = {
    "log_level": 0,
    "reconnect.backoff.max.ms": 500,
    "socket.connection.setup.timeout.ms": 2000,
    "socket.timeout.ms": 5000,
    "topic.metadata.refresh.interval.ms": 2000,
}
"""For the test's own clients, so that a wait is the workers' and not theirs."""


class Brokers:
    """A topic is named without the pipeline's prefix. A `node` argument is the broker to ask."""

    def __init__(self, cluster, pipeline):
        self.nodes = {node.node_id: node for node in cluster.nodes}
        self.partitions = pipeline.partitions
        self.named = pipeline.connection.topic
        self.client = {"bootstrap.servers": cluster.bootstrap, **_IMPATIENT}
        self._admin = AdminClient(self.client)

    def places(self, *topics):
        counts = {topic: 1 if topic == "control" else self.partitions for topic in topics}
        return [(self.named(topic), partition) for topic in topics for partition in range(counts[topic])]

    def ends(self, *topics):
        """The high watermarks, by place."""
        asked = {TopicPartition(*place): OffsetSpec.latest() for place in self.places(*topics)}

        def ask():
            answers = self._admin.list_offsets(
                asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=3
            )
            return {(place.topic, place.partition): answer.result().offset for place, answer in answers.items()}

        return self._patiently(ask)

    def leader(self, topic, partition):
        return self._topics()[self.named(topic)].partitions[partition].leader

    def coordinator(self, kind, name, node):
        async def ask():
            with contextlib.closing(await create_conn("127.0.0.1", node.port)) as connection:
                return (await connection.send(FindCoordinatorRequest(self.named(name), kind))).coordinator_id

        return asyncio.run(ask())

    def heal(self):
        """Wait until every replica is in sync."""
        eventually(
            lambda: all(len(each.isrs) == 3 for topic in self._topics().values() for each in topic.partitions.values()),
            "three replicas in sync",
        )

    @contextlib.contextmanager
    def setting(self, topic, during, afterwards):
        self._configure(topic, during)
        yield
        self._configure(topic, afterwards)

    def _configure(self, topic, settings):
        entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in settings.items()]
        resource = ConfigResource("topic", self.named(topic), incremental_configs=entries)
        self._patiently(lambda: [self._admin.incremental_alter_configs([resource])[resource].result(PATIENCE_SECONDS)])

    def _topics(self):
        return self._patiently(lambda: self._admin.list_topics(timeout=2).topics)

    def _patiently(self, ask):
        def answer():
            try:
                return ask()
            except KafkaException:
                self._admin = AdminClient(self.client)  # the old one would go on asking a former leader

        return eventually(answer, "Kafka to answer")
