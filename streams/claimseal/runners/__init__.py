"""Drivers of the pure core: in-process, and on Kafka."""
