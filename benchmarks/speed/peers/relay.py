"""A bare two-hop transactional relay. It reads no record's content, and commits as soon as it has any.

It has the worker's client, event loop, compression and retry pauses, and one transaction for all partitions.
"""

import asyncio
import sys

import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.producer import sender

bootstrap, prefix, _ = sys.argv[1:]
sender.BACKOFF_OVERRIDE = 0.002


async def hop(source, target):
    reading = {"isolation_level": "read_committed", "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    writing = {"compression_type": "zstd", "max_batch_size": 1 << 20, "retry_backoff_ms": 20}
    async with (
        AIOKafkaConsumer(source, bootstrap_servers=bootstrap, group_id=source, **reading) as consumer,
        AIOKafkaProducer(bootstrap_servers=bootstrap, transactional_id=source, **writing) as producer,
    ):
        while True:
            if not (fetched := await consumer.getmany(timeout_ms=1000)):
                continue
            async with producer.transaction():
                for place, records in fetched.items():
                    for record in records:
                        await producer.send(target, record.value, record.key, place.partition)
                positions = {place: records[-1].offset + 1 for place, records in fetched.items()}
                await producer.send_offsets_to_transaction(positions, source)


async def main():
    await asyncio.gather(hop(prefix + "in", prefix + "between"), hop(prefix + "between", prefix + "out"))


uvloop.run(main())
