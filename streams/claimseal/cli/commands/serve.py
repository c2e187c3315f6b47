"""`claimseal serve`: the HTTP API, the MCP tools and the console at one address."""

import getpass
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from claimseal.cli.options.common import FILE, option
from claimseal.cli.options.console import address_options
from claimseal.cli.options.history import history_of, index_option
from claimseal.cli.options.kafka import deployment_options_creating
from claimseal.cli.options.mcp import powers_option
from claimseal.cli.options.monitoring import monitoring_options
from claimseal.cli.options.pipeline import inspector_options, limit_options, signer_option
from claimseal.cli.render.terminal import warn

if TYPE_CHECKING:
    from claimseal.api.mcp_tools import Power
    from claimseal.console.server import Server
    from claimseal.records.limits import Limits
    from claimseal.records.signatures import Signer
    from claimseal.registrar.batch import Observer
    from claimseal.registrar.client_port import Deployment
    from claimseal.registrar.inspector_port import Inspectors


@click.command("serve")
@address_options
@option("--tokens", type=FILE, help="Who may call: a TOML file of names, tokens and roles.  [default: one is made]")
@option("--actor", default=getpass.getuser, show_default="your user name", help="The name of the token that is made.")
@powers_option("--mcp-allow")
@option("--publish-facts/--no-publish-facts", default=True, help="Turn it off if another process writes that topic.")
@index_option
@signer_option
@monitoring_options
@limit_options
@inspector_options
@deployment_options_creating
def command(
    deployment: "Deployment",
    port: int,
    host: str,
    url: str | None,
    tokens: Path | None,
    actor: str,
    powers: tuple["Power", ...],
    publish_facts: bool,
    index: str | None,
    signer: "Signer | None",
    make_observer: Callable[[None], "Observer"],
    log_formatter: "logging.Formatter | None",
    limits: "Limits",
    inspectors: "Inspectors",
) -> None:
    """Serve the HTTP API, the MCP tools and the console.

    On a store it also runs the pipeline, and keeps its one token in DIR/token unless --tokens is given. On Kafka,
    run `claimseal worker` beside it. Every write needs a token, and off loopback every read.

    \b
    Examples:
      claimseal serve --store data
      claimseal serve --bootstrap kafka:9092 --host 0.0.0.0 --url https://claims.example.com --tokens tokens.toml
    """
    import functools
    import gc
    import signal

    import uvloop

    from claimseal.api.serving import with_api
    from claimseal.api.store_token import store_token
    from claimseal.cli.options.worker import log_to_stderr
    from claimseal.console.access import Access, read_tokens
    from claimseal.console.server import Server
    from claimseal.embedded import EmbeddedStore
    from claimseal.embedded.worker import StoreWorker
    from claimseal.records.journal import Settings
    from claimseal.records.limits import Limits
    from claimseal.registrar.batch import Options

    access = Access(host, url, read_tokens(tokens)) if tokens else Access.for_one(actor, host, url)
    worker, token_file = None, None
    if isinstance(deployment, EmbeddedStore):
        worker = StoreWorker(
            deployment.folder, Options(Settings(limits), signer), inspectors, make_observer(None)
        ).serve
        if not tokens:
            token_file, token = store_token(deployment)
            access = Access(host, url, {actor: token}, by_link=True)
    elif inspectors or limits != Limits() or click.get_current_context().params["metrics_port"]:
        raise click.UsageError("on Kafka, give limits, metrics, an artifact store or a detector to `claimseal worker`")
    server, history = Server(access, port, signer), history_of(deployment, index=index)
    log_to_stderr("warning", log_formatter)
    gc.set_threshold(50_000)  # as in a worker
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.run(
        history,
        publish=publish_facts,
        index_in_child=worker is not None,
        on_ready=lambda: _announce(server, None if tokens else access.tokens[actor], token_file),
        extend=functools.partial(with_api, history=history, access=access, signer=signer, powers=powers, worker=worker),
        run_loop=uvloop.run,
    )


def _announce(server: "Server", token: str | None, token_file: Path | None) -> None:
    """A token that outlives the process is kept out of logs."""
    warn(f"Serving at {server.url}")
    warn(f"  HTTP     {server.url}/v1/openapi.json")
    warn(f"  MCP      {server.url}/mcp")
    warn(f"  Console  {server.url if token_file and not sys.stderr.isatty() else server.link}")
    if token:
        warn(f"  Token    {f'in {token_file}' if token_file else token}")
