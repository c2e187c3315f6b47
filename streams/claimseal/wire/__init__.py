"""Avro at the edge. The core reads and writes JSON alone, so a record has one digest in either encoding."""
