"""A default Faust app that stores each envelope in a table and forwards it. Only its web server is turned off."""

import sys

import faust

bootstrap, prefix, partitions = sys.argv[1:]
app = faust.App(prefix + "faust", broker=f"kafka://{bootstrap}", topic_partitions=int(partitions), web_enabled=False)
envelopes = app.Table("envelopes")
out = app.topic(prefix + "out")


@app.agent(app.topic(prefix + "in"), name="forward")
async def forward(stream):
    async for key, envelope in stream.items():
        envelopes[f"{envelope['runId']}/{envelope['candidateId']}"] = envelope
        await out.send(key=key, value=envelope)


sys.argv[1:] = ["worker"]
app.main()
