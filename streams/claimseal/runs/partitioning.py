"""Which partition owns a run: the one that Kafka's Java producer picks for the run id as key."""

import struct
from functools import lru_cache

_MASK = 0xFFFFFFFF
_MULTIPLIER = 0x5BD1E995
_SEED = 0x9747B28C


@lru_cache(maxsize=16384)
def partition_of(run_id: str, partitions: int) -> int:
    return (_murmur2(run_id.encode()) & 0x7FFFFFFF) % partitions if partitions > 1 else 0


def _murmur2(key: bytes) -> int:
    """Here and not from aiokafka, because an offline replay must route as the workers did."""
    words = len(key) // 4
    state = _SEED ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * _MULTIPLIER & _MASK
        state = (state * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _MASK
    if tail := key[words * 4 :]:
        state = (state ^ int.from_bytes(tail, "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> 13) * _MULTIPLIER & _MASK
    return state ^ state >> 15
