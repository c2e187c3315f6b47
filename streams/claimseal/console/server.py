"""Serving the console: in the foreground, or in a thread beside a worker."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from claimseal.console.access import Access
from claimseal.console.app import make_app
from claimseal.console.site import Console
from claimseal.errors import ClaimsealError
from claimseal.history.feeds import open_feed
from claimseal.history.reader import History
from claimseal.records.signatures import Signer

Extension = Callable[[ASGIApp], contextlib.AbstractAsyncContextManager[ASGIApp]]
"""Gives what to serve in place of the console alone."""


class Server:
    """It takes its port at once, so that a port in use is known before a long file is read."""

    def __init__(self, access: Access, port: int, signer: Signer | None = None) -> None:
        self._access = access
        self._signer = signer
        self._stopping = threading.Event()
        family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
        try:
            self._socket = socket.create_server((access.host, port), family=family)
        except OSError as error:
            raise ClaimsealError(f"cannot listen on {access.host}, port {port}: {error.strerror}") from error
        self.port: int = self._socket.getsockname()[1]

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._access.host, self._access.host)
        return self._access.url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def link(self) -> str:
        """What to open. It signs its holder in, if the console made the token itself."""
        tokens = list(self._access.tokens.values())
        return f"{self.url}/sign-in?token={tokens[0]}" if self._access.by_link else self.url

    def run(
        self,
        history: History,
        *,
        publish: bool = False,
        index_in_child: bool = False,
        on_ready: Callable[[], None] = lambda: None,
        extend: Extension = contextlib.nullcontext,
        run_loop: Callable[[Coroutine[Any, Any, None]], None] = asyncio.run,
    ) -> None:
        """Serve until SIGTERM or Ctrl-C. With `publish`, also write the topic of facts."""
        opening = open_feed(history, publish=publish, in_child=index_in_child)
        with self._socket, opening as feed, contextlib.suppress(KeyboardInterrupt):
            on_ready()
            run_loop(self._serve(Console(feed, self._access, self._signer), extend))

    @contextlib.contextmanager
    def in_background(self, history: History, *, publish: bool = False) -> Iterator[None]:
        thread = threading.Thread(target=partial(self.run, history, publish=publish), name="console", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(10)

    async def _serve(self, console: Console, extend: Extension) -> None:
        async def heed_stop() -> None:
            server.should_exit |= self._stopping.is_set()

        async with console.feed.running(), extend(make_app(console, self.port)) as app:
            config = uvicorn.Config(
                app,
                log_config=None,
                access_log=False,  # the sign-in link holds a token
                proxy_headers=False,  # a trusted proxy is known by the connection's own address
                server_header=False,
                lifespan="off",
                timeout_graceful_shutdown=3,
                callback_notify=heed_stop,
                timeout_notify=0,
            )
            server = uvicorn.Server(config)
            await server.serve([self._socket])
