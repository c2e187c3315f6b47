"""Apache Kafka on this machine, run from its Maven artifacts, for development and tests."""

from claimseal.runners.broker.cluster import Cluster, Node, free_port
from claimseal.runners.broker.install import KAFKA_VERSION, installed, java_command, missing_tools

__all__ = ["KAFKA_VERSION", "Cluster", "Node", "free_port", "installed", "java_command", "missing_tools"]
