"""One line of standard output, for a person or for a script."""

from typing import Any

import click

from claimseal.cli.terminal import printable


def say(text: str) -> None:
    click.echo(printable(text))


def emit(value: Any) -> None:
    from claimseal.records.canonical import canonical

    click.echo(canonical(value))


def plural(count: int, noun: str, nouns: str = "") -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
