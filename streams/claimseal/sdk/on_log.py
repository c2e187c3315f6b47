"""The pipeline behind a log. Its connections live on a thread of their own, so no caller's loop can starve them."""

import asyncio
import contextlib
import logging
import math
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakValueDictionary

from claimseal.errors import ClaimsealError
from claimseal.history.whole_log import WholeLog
from claimseal.operations.errors import TimedOut
from claimseal.operations.on_log import LogSubmitter, connected, passing_over
from claimseal.operations.submission import Submitter
from claimseal.records.outputs import CanonicalResult, Receipt
from claimseal.records.shapes import quote
from claimseal.registrar.client_port import Deployment
from claimseal.registrar.facts_lag import FOLLOW_SECONDS, why_facts_may_be_stale
from claimseal.registrar.ports import Message, Topic
from claimseal.runs.partitioning import partition_of
from claimseal.runs.versions import RunVersion
from claimseal.sdk.facts import FactUpdate, fact_update
from claimseal.sdk.results import checked_result, recheck_in
from claimseal.sdk.steps import Steps, Wait, in_thread
from claimseal.sdk.transport import Lifetime, Reader, RunProgress

if TYPE_CHECKING:
    from claimseal.history.reader import History

T = TypeVar("T")
log = logging.getLogger("claimseal")

_Queue = asyncio.Queue[Message | Exception | None]

_READ_AHEAD = 256
_FACTS_CHECK_SECONDS = 60
_RESULT_TOPICS = (Topic.CANONICAL, Topic.REQUESTS)


class OnLog:
    def __init__(
        self, deployment: Deployment, timeout: float, index: str | None = None, *, publishes_facts: bool = False
    ) -> None:
        """With `publishes_facts`, a reader of the facts also writes them, since no other process need be running."""
        self._deployment = deployment
        self._index = index
        self._publishes_facts = publishes_facts
        self._timeout = timeout
        self._lifetime = Lifetime()
        self._lock = threading.Lock()
        self._views: WeakValueDictionary[bytes, RunProgress] = WeakValueDictionary()
        """A run is forgotten with the last handle on it."""
        self._submitter: Future[LogSubmitter] | None = None
        self._ended: Future[None] = Future()
        self._failure: Exception | None = None
        self._loop: asyncio.AbstractEventLoop
        self._serving: asyncio.Task[None]

    def start(self) -> Steps[None]:
        yield from self._connected()

    def close(self) -> Steps[None]:
        """In an outage the connections may take longer than the time-out to close, and then do so by themselves."""
        with self._lock:
            connecting, self._lifetime.is_over = self._submitter, True
        if "_history" in vars(self):
            self._history.close()
        if connecting is not None:
            connecting.add_done_callback(self._stop)
            yield Wait(self._ended, self._timeout)

    def perform(self, operation: Callable[[Submitter], Coroutine[Any, Any, T]]) -> Steps[T]:
        # An operation has the same time-out, and says more when it runs out.
        return self._call(operation, "a receipt", self._timeout + 1, cancels=False)

    def watch(self, run_id: str) -> Steps[RunProgress]:
        """Only an orchestrator follows results, so a worker's user needs no right to read them."""
        wanted = self._views.__contains__
        yield from self._call(lambda to: to.follow(_RESULT_TOPICS, self._on_record, wanted, self._fail), "its offsets")
        with self._lock:
            return self._views.setdefault(_key(run_id), RunProgress())

    def known_view(self, run_id: str) -> RunProgress | None:
        return self._views.get(_key(run_id))

    def recall(self, run_id: str) -> Steps[None]:
        client = (yield from self._connected()).client
        for topic in _RESULT_TOPICS:
            reader = self._reader(topic, lambda message: message, partition=partition_of(run_id, client.partitions))
            try:
                while batch := (yield from reader.batch()):
                    for data in (each.value for each in batch if each.value and each.key == _key(run_id)):
                        with passing_over(topic):
                            self._on_record(topic, data)
            finally:
                reader.close()

    def catch_up(self, run_id: str, seconds: float | None) -> Steps[None]:
        awaited = f"the newest records of run {quote(run_id)}"
        return self._call(lambda to: to.catch_up(partition_of(run_id, to.client.partitions)), awaited, seconds)

    def poll(self) -> None:
        self._lifetime.check()
        if self._failure:
            raise ClaimsealError(
                f"the connection to {self._deployment.name} failed; make a new client. {self._failure}"
            )

    def nap_seconds(self, run_id: str) -> None:
        return None

    def has_ended(self, run_id: str, node: str) -> None:
        return None

    def read(self, follow: bool) -> Reader[bytes]:
        return self._reader(Topic.CANONICAL, lambda message: message.value or b"", follow=follow)

    def read_facts(self, follow: bool) -> Reader[FactUpdate]:
        reader = self._reader(Topic.FACTS, lambda message: fact_update(message.key, message.value), follow=follow)
        following, has_begun = contextlib.ExitStack(), False

        def publish(history: "History") -> None:
            from claimseal.history.following import Follower

            (follower := Follower(history, publish=True)).catch_up()
            if follow:
                following.enter_context(follower.running())

        def watch() -> Steps[None]:
            wait_seconds = min(FOLLOW_SECONDS, self._timeout / 4)
            yield from self._call(lambda submitter: _warn_of_stale_facts(submitter, wait_seconds), "its offsets")
            if follow:
                following.callback(_cancel, self._submit(_keep_warning_of_stale_facts((yield from self._connected()))))

        def batch() -> Steps[list[FactUpdate]]:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                yield from self.look_up(publish) if self._publishes_facts else watch()
            return (yield from reader.batch())

        following.callback(reader.close)
        return Reader(batch, following.close)

    def look_up(self, query: "Callable[[History], T]") -> Steps[T]:
        self.poll()
        history = self._history
        return in_thread(lambda: query(history))

    def version(self, result: CanonicalResult) -> Steps[RunVersion]:
        return self.look_up(lambda history: history.version(result.run_id, result.result_version))

    @cached_property
    def _history(self) -> "History":
        from claimseal.history.journals import LogJournal
        from claimseal.history.reader import History

        return History(LogJournal(self._deployment), index=self._index, warn=log.warning)

    def _reader(
        self, topic: Topic, take: Callable[[Message], T], *, follow: bool = False, partition: int | None = None
    ) -> Reader[T]:
        """Unless it is to `follow`, each batch must come within the time-out."""
        messages: _Queue = asyncio.Queue(_READ_AHEAD)
        pumps: list[Future[None]] = []

        def batch() -> Steps[list[T]]:
            if not pumps:
                client = (yield from self._connected()).client
                reading = WholeLog(client).read(topic, follow=follow, partition=partition)
                pumps.append(self._submit(_pump(reading, messages)))
            seconds = math.inf if follow else None
            taken = yield from self._call(lambda _: _take(messages), f"the rest of its {topic} topic", seconds)
            return list(map(take, taken))

        def close() -> None:
            for pump in pumps:
                _cancel(pump)

        return Reader(batch, close)

    def _on_receipt(self, receipt: Receipt) -> None:
        if receipt.run_id and (view := self._views.get(receipt.run_id.encode())):
            view.on_receipt(receipt)

    def _on_record(self, topic: Topic, data: bytes) -> None:
        if topic is Topic.CANONICAL:
            result = checked_result(data)
            if view := self._views.get(result.run_id.encode()):
                view.on_result(result)
        elif (request := recheck_in(data)) and (view := self._views.get(request.run_id.encode())):
            view.rechecks[request.answer_id] = request

    def _fail(self, error: Exception) -> None:
        with self._lock:
            self._failure = error
        self._serving.cancel()

    def _stop(self, connecting: Future[LogSubmitter]) -> None:
        if connecting.exception() is None:
            with contextlib.suppress(RuntimeError):  # it has ended already
                self._loop.call_soon_threadsafe(self._serving.cancel)
        else:
            with contextlib.suppress(InvalidStateError):  # closed twice
                self._ended.set_result(None)

    def _call(
        self,
        work: Callable[[LogSubmitter], Coroutine[Any, Any, T]],
        awaited: str,
        seconds: float | None = None,
        *,
        cancels: bool = True,
    ) -> Steps[T]:
        """Run `work` on the loop. The caller keeps the time, since work that is cancelled can be slow to end."""
        seconds = self._timeout if seconds is None else seconds
        future = self._submit(work((yield from self._connected())))
        try:
            yield Wait(future, None if seconds == math.inf else seconds)
            if not future.done():
                raise self._timed_out(awaited, seconds)
        finally:
            if cancels:
                _cancel(future)
        if future.cancelled():
            self.poll()
        return future.result()

    def _timed_out(self, awaited: str, seconds: float) -> TimedOut:
        late = f"{self._deployment.name} did not give {awaited} in {seconds:.3g} s"
        return TimedOut(f"{late}. Check that it is running and can be reached. Repeating the call is safe.")

    def _submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            try:
                self.poll()
            except ClaimsealError:
                work.close()
                raise
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _connected(self) -> Steps[LogSubmitter]:
        """A failure to connect is not final: the next call tries again."""
        self.poll()
        with self._lock:
            if self._submitter is None or (self._submitter.done() and self._submitter.exception()):
                self._submitter = Future()
                threading.Thread(target=self._run, args=[self._submitter], name="claimseal", daemon=True).start()
            connecting = self._submitter
        if not connecting.done():
            yield Wait(connecting, self._timeout)
        if not connecting.done():
            raise self._timed_out("a connection", self._timeout)
        return connecting.result()

    def _run(self, connecting: Future[LogSubmitter]) -> None:
        with contextlib.suppress(asyncio.CancelledError):
            asyncio.run(self._serve(connecting))  # its end cancels the calls still running
        if connecting.exception() is None:
            self._ended.set_result(None)

    async def _serve(self, connecting: Future[LogSubmitter]) -> None:
        try:
            async with connected(self._deployment, self._timeout) as ready:
                ready.on_receipt = self._on_receipt
                self._loop, self._serving = (
                    asyncio.get_running_loop(),
                    cast("asyncio.Task[None]", asyncio.current_task()),
                )
                connecting.set_result(ready)
                await asyncio.Event().wait()
        except Exception as error:
            if not connecting.done():
                connecting.set_exception(error)
                return
            with self._lock:
                self._failure = error
        finally:
            with self._lock:
                views = list(self._views.values())
            for view in views:
                view.changed.notify()
            await asyncio.sleep(0)  # calls submitted just before the end become tasks, to be cancelled


async def _warn_of_stale_facts(submitter: LogSubmitter, wait_seconds: float) -> None:
    if why := await why_facts_may_be_stale(submitter.client, wait_seconds):
        log.warning("%s", why)


async def _keep_warning_of_stale_facts(submitter: LogSubmitter) -> None:
    while True:
        await asyncio.sleep(_FACTS_CHECK_SECONDS)
        with contextlib.suppress(ClaimsealError):  # an outage, which the reader meets too
            await _warn_of_stale_facts(submitter, FOLLOW_SECONDS)


def _cancel(future: Future[Any]) -> None:
    with contextlib.suppress(RuntimeError):  # the loop has closed
        future.cancel()


def _key(run_id: str) -> bytes:
    return str(run_id).encode(errors="surrogatepass")


async def _pump(reading: AsyncGenerator[Message], queue: _Queue) -> None:
    try:
        async with contextlib.aclosing(reading) as messages:
            async for message in messages:
                await queue.put(message)
    except Exception as error:
        await queue.put(error)
    else:
        await queue.put(None)


async def _take(queue: _Queue) -> list[Message]:
    """All the buffered messages, and at least one unless the reading has ended."""
    batch: list[Message] = []
    while not (batch and queue.empty()):
        item = await queue.get()
        if isinstance(item, Message):
            batch.append(item)
        elif isinstance(item, Exception) and not batch:
            raise item
        else:
            queue.put_nowait(item)
            break
    return batch
