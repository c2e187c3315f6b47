"""The worker processes, and which partitions each says that it serves."""

import json
import re

from tests.kafka.harness import Worker, eventually

SIZE = 2
FLAGS = ("--session-seconds", "3", "--limit", "arbitrationSeconds=21")
"""Short enough that a fault outlasts a session, and a long one the wait for a merge."""

_MEMBERSHIP = re.compile(r"assigned partitions (\[.*\])|registrars will rejoin")


class _Worker(Worker):
    """Its `log` leaves out the line for each result, which would be megabytes to search at every look."""

    _kept, _read_bytes = "", 0

    @property
    def log(self):
        with self.log_file.open("rb") as file:
            file.seek(self._read_bytes)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read_bytes += sum(map(len, lines))
        self._kept += b"".join(line for line in lines if b" claimseal.runs: " not in line).decode()
        return self._kept


def serving(worker):
    """Nothing, until it has taken over all that it was last assigned."""
    log = worker.log
    *_, last = None, *_MEMBERSHIP.finditer(log)
    assigned = json.loads(last[1]) if last and last[1] else []
    return assigned if all(f"serving partition {each}\n" in log[last.end() :] for each in assigned) else []


class Crew:
    def __init__(self, pipeline, folder):
        self.live = []
        self._started = []
        self._pipeline = pipeline
        self._folder = folder
        self._partitions = list(range(pipeline.partitions))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self._started:
            worker.kill()

    def start(self, data_dir=None):
        worker = _Worker(self._pipeline, data_dir or self._folder / f"data-{len(self._started)}", FLAGS, env=None)
        self._started.append(worker)
        self.live.append(worker)
        return worker

    def kill(self, worker):
        self.require_alive()
        self.live.remove(worker)
        worker.kill()

    def stop(self, worker):
        self.live.remove(worker)
        assert worker.stop() == 0

    def kill_all(self):
        for worker in list(self.live):
            self.kill(worker)

    def require_alive(self):
        ended = [worker for worker in self.live if worker.process.poll() is not None]
        assert not ended, f"a worker ended by itself:\n{ended[0].log[-3000:]}"

    def wait(self, condition, what):
        return eventually(lambda: self.require_alive() or condition(), what)

    def settle(self, workers=None):
        """Wait until each of the workers has a share, and the shares are all the partitions."""

        def is_settled():
            shares = list(map(serving, workers or self.live))
            return all(shares) and sorted(each for share in shares for each in share) == self._partitions

        self.wait(is_settled, "the workers to share the partitions")

    def fill(self):
        while len(self.live) < SIZE:
            self.start()
        self.settle()

    def count(self, text):
        return sum(worker.log.count(text) for worker in self._started)
