"""`claimseal serve` on a store, beside a FastAPI route that only commits each body to SQLite.

    python -m benchmarks.serve [--runs 1000] [--clients 50] [--rounds 3] [--batch 1]

Each client takes the next run of the standard load, and posts its records in order, `--batch` to a request, on one
connection. It fails unless every record is ACCEPTED and every run gives its facts.
"""

import argparse
import asyncio
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from fastapi import FastAPI, Request
from rich.console import Console

from benchmarks.speed import load
from benchmarks.speed.figures import Figure, table
from claimseal.kafka.broker import free_port

TOKEN = "a-token-for-the-benchmark"


def committing_app() -> FastAPI:
    """As durable as a store: WAL, and a sync at each commit."""
    database = sqlite3.connect(os.environ["DATABASE"], isolation_level=None, check_same_thread=False)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE bodies (body BLOB)")
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})

    @app.post("/v1/records")
    async def commit(request: Request) -> dict[str, str]:
        database.execute("INSERT INTO bodies VALUES (?)", [await request.body()])
        return {"status": "stored"}

    return app


@dataclass
class Round:
    rate: float
    p99_ms: float
    cpu_us: float
    rate_to_facts: float = 0
    cpu_to_facts_us: float = 0


class Connection:
    """HTTP by hand, so that the clients leave the processors to the server."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer

    async def call(self, line: str, body: bytes = b"") -> tuple[int, bytes]:
        head = f"{line} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {len(body)}"
        self.writer.write(head.encode() + b"\r\n\r\n" + body)
        reply = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(reply.split(b"content-length:")[1].split(b"\r\n")[0])
        return int(reply.split()[1]), await self._reader.readexactly(length)


@contextlib.asynccontextmanager
async def connection(port: int):
    async with asyncio.timeout(120):
        while True:
            with contextlib.suppress(ConnectionRefusedError):
                found = Connection(*await asyncio.open_connection("127.0.0.1", port))
                break
            await asyncio.sleep(0.1)
    with contextlib.closing(found.writer):
        await found.call("GET /livez")
        yield found


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children()))


async def drive(port: int, server: psutil.Process, runs: list[list[bytes]], clients: int, is_ours: bool) -> Round:
    left, seconds, accepted = iter(runs), [], []

    async def post_all(to: Connection) -> None:
        for body in (body for run in left for body in run):
            sent = time.perf_counter()
            status, reply = await to.call("POST /v1/records", body)
            seconds.append(time.perf_counter() - sent)
            accepted.append(reply.count(b'"ACCEPTED"'))
            if status != 200:
                raise SystemExit(f"{status}: {reply.decode()}")

    def so_far() -> tuple[float, float]:
        envelopes = len(runs) * load.PRODUCERS
        return envelopes / (time.perf_counter() - started), (cpu_seconds(server) - cpu) / envelopes * 1e6

    async with contextlib.AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(connection(port)) for _ in range(clients)]
        started, cpu = time.perf_counter(), cpu_seconds(server)
        await asyncio.gather(*map(post_all, connections))
        rate, cpu_us = so_far()
        measured = Round(rate, sorted(seconds)[int(len(seconds) * 0.99)] * 1000, cpu_us)
        if is_ours:
            if sum(accepted) != len(runs) * (load.PRODUCERS + 1):
                raise SystemExit(f"only {sum(accepted):,} records were ACCEPTED")
            while (await connections[0].call(f"GET /v1/runs/run-{len(runs) - 1:07}/result?wait=60"))[0] != 200:
                pass
            measured.rate_to_facts, measured.cpu_to_facts_us = so_far()
            await check_facts(connections[0], len(runs))
    return measured


async def check_facts(to: Connection, runs: int) -> None:
    subjects, after = set(), ""
    while after is not None:
        page = json.loads((await to.call("GET /v1/facts?predicate=seats&limit=1000" + after))[1])
        subjects |= {fact["subject"] for fact in page["facts"]}
        after = f"&after={page['next']}" if "next" in page else None
    if len(subjects) != runs:
        raise SystemExit(f"{len(subjects):,} of {runs:,} runs gave their facts")


def measure(runs: list[list[bytes]], clients: int, is_ours: bool) -> Round:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "tokens.toml").write_text(f'bench = "{TOKEN}"')
        (folder / "policy.toml").write_text(f"default.rules = {json.dumps(load.POLICY['default']['rules'])}")
        store = ["--store", str(folder / "data")]
        ours = ["claimseal", "serve", *store, "--index", str(folder / "index"), "--tokens", str(folder / "tokens.toml")]
        theirs = ["uvicorn", "--factory", "benchmarks.serve:committing_app", "--log-level", "error"]
        command = [sys.executable, "-m", *(ours if is_ours else theirs), "--port", str(port)]
        environment = os.environ | {"DATABASE": str(folder / "bodies")}
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:

            async def run() -> Round:
                async with connection(port):
                    publish = [sys.executable, "-m", "claimseal", "policy", "publish", folder / "policy.toml", *store]
                    if is_ours:
                        subprocess.run(publish, check=True, capture_output=True)
                return await drive(port, psutil.Process(server.pid), runs, clients, is_ours)

            try:
                return asyncio.run(run())
            finally:
                server.terminate()


def bodies(number: int, batch: int) -> list[bytes]:
    records = list(map(load.encode, load.standard([number])))
    return [b"[%s]" % b",".join(records[at : at + batch]) for at in range(0, len(records), batch)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"runs": 1000, "clients": 50, "rounds": 3, "batch": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    runs = [bodies(number, given.batch) for number in range(given.runs)]
    rounds = [[measure(runs, given.clients, is_ours) for is_ours in (True, False)] for _ in range(given.rounds)]

    def figure(title: str, unit: str, ours: str, theirs: str = "", **target: float) -> Figure:
        pairs = [(getattr(one, ours), getattr(other, theirs or ours)) for one, other in rounds]
        return Figure(title, unit, [each[0] for each in pairs], "commit only", [each[1] for each in pairs], **target)

    figures = [
        figure("Envelopes with a receipt", "/s", "rate", at_least=0.5),
        figure("Request, p99", "ms", "p99_ms"),
        figure("Server's CPU an envelope", "µs", "cpu_us"),
        figure("Envelopes merged and in the index", "/s", "rate_to_facts", "rate"),
        figure("Server's CPU an envelope, with the index", "µs", "cpu_to_facts_us", "cpu_us"),
    ]
    Console(width=160).print(table(figures))


if __name__ == "__main__":
    main()
