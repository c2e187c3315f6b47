"""The pipeline on Kafka: its topics, a client for them, and the worker."""
