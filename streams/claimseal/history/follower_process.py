"""A follower in a child process, so that indexing does not share the interpreter's lock with a registrar.

The child gets its history on standard input, reports on standard output, and ends when its input closes. So it does
not outlive a parent that was killed.
"""

import contextlib
import dataclasses
import gc
import logging
import pickle
import queue
import select
import subprocess
import sys
from logging.handlers import QueueHandler
from typing import IO, cast

from claimseal.errors import ClaimsealError
from claimseal.history.following import STOP_SECONDS, Follower

_REPORT_SECONDS = 0.1


class FollowerProcess(Follower):
    """A child that dies is a fault like any other, and is started again."""

    def _follow(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        # In a session of its own, it does not get the terminal's Ctrl-C.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
            to_child, from_child = cast(tuple[IO[bytes], IO[bytes]], (child.stdin, child.stdout))
            try:
                with contextlib.suppress(BrokenPipeError, EOFError, pickle.UnpicklingError), to_child:
                    _send((dataclasses.replace(self._history), self._publish), to_child)
                    while not self._stopping.is_set():
                        self._take_report(from_child)
                child.wait(STOP_SECONDS)
            finally:
                child.kill()
        if not self._stopping.is_set():
            raise ClaimsealError(f"the process that keeps the index current ended with status {child.returncode}")

    def _take_report(self, pipe: IO[bytes]) -> None:
        self.is_current, fault, confirmed_at, records = pickle.load(pipe)
        if fault or self.is_current:  # a new child has not yet mended what its predecessor reported
            self.fault, self.confirmed_at = fault, confirmed_at or self.confirmed_at
        for record in records:
            logging.getLogger(record.name).handle(record)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _follow_for_parent() -> None:
    history, publish = pickle.load(sys.stdin.buffer)
    logged: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logging.getLogger().addHandler(QueueHandler(logged))
    gc.set_threshold(50_000)  # as in a worker
    follower = Follower(history, publish=publish)
    with contextlib.closing(history), follower.running(), open(sys.stdout.fileno(), "wb", 0, closefd=False) as reports:
        while not select.select([sys.stdin], [], [], _REPORT_SECONDS)[0]:
            records = [logged.get() for _ in range(logged.qsize())]
            _send((follower.is_current, follower.fault, follower.confirmed_at, records), reports)


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError, EOFError):
        _follow_for_parent()
