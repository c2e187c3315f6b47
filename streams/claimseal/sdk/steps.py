"""Operations that can block or be awaited, written once.

An operation is a generator that yields each time it must wait. One that never waits, as in-process, touches no thread
and no event loop.
"""

import contextlib
import functools
import time
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

T = TypeVar("T")
S = TypeVar("S")
P = ParamSpec("P")


class Wait(NamedTuple):
    """Resume when the future is done, or after this long."""

    future: Future[Any]
    seconds: float | None = None


Steps = Generator[Wait, None, T]


def block_on(steps: Steps[T]) -> T:
    try:
        while True:
            future, seconds = next(steps)
            wait([future], seconds)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()


async def await_on(steps: Steps[T]) -> T:
    try:
        while True:
            await _pause(*next(steps))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()


async def _pause(future: Future[Any], seconds: float | None) -> None:
    import asyncio

    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop closed after the wait was cancelled
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await done.wait()


def blocking(operation: Callable[Concatenate[S, P], Steps[T]]) -> Callable[Concatenate[S, P], T]:
    @functools.wraps(operation)
    def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        return block_on(operation(self, *arguments, **options))

    return method


def awaitable(
    operation: Callable[Concatenate[S, P], Steps[T]],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: S, /, *arguments: P.args, **options: P.kwargs) -> T:
        return await await_on(operation(self, *arguments, **options))

    return method


def at_once(value: T) -> Steps[T]:
    yield from ()
    return value


def in_thread(work: Callable[[], T]) -> Steps[T]:
    """For work that would hold up an event loop."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    yield Wait(future)
    return future.result()


class Signal:
    """Wakes those who wait for a change. Change the state, then `notify`."""

    __slots__ = ("_waiting",)

    def __init__(self) -> None:
        self._waiting: set[Future[None]] = set()

    def notify(self) -> None:
        while self._waiting:
            with contextlib.suppress(KeyError):  # the last waiter left just now
                self._waiting.pop().set_result(None)

    def until(
        self, look: Callable[[], T | None], give_up: float | None, nap: Callable[[], float | None]
    ) -> Steps[T | None]:
        """What `look` finds, or None once the monotonic clock passes `give_up`. No wait is longer than `nap` says."""
        while (found := look()) is None:
            left = None if give_up is None else give_up - time.monotonic()
            if left is not None and left <= 0:
                return None
            changed: Future[None] = Future()
            self._waiting.add(changed)
            try:
                seconds = min((each for each in (left, nap()) if each is not None), default=None)
                if look() is None:  # or a change just before `add` would be missed
                    yield Wait(changed, seconds)
            finally:
                self._waiting.discard(changed)
        return found
