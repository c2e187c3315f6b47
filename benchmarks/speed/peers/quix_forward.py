"""Quix Streams, exactly-once, storing each envelope and forwarding it. Its state is by key, so by run."""

import sys

from quixstreams import Application

bootstrap, prefix, _ = sys.argv[1:]
app = Application(
    bootstrap,
    consumer_group=prefix + "quix",
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    loglevel="WARNING",
)


def store(envelope, state):
    state.set(envelope["candidateId"], envelope)


app.dataframe(app.topic(prefix + "in")).update(store, stateful=True).to_topic(app.topic(prefix + "out"))
app.run()
