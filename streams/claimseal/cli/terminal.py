"""Writing to a terminal, where users' text must stay text."""

import re
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

# Control characters, line separators, the marks that reorder bidirectional text, and lone surrogates.
_STEERING = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out each character that could steer a terminal, as in `\\x1b`."""
    return _STEERING.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup out of what it prints."""
    from rich.console import Console

    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = max(screen.width, 120)
    return screen


def table(*columns: str) -> "Table":
    """An empty table in the house style. Long cells fold, so no value is cut short."""
    from rich import box
    from rich.table import Column, Table

    return Table(*(Column(name, overflow="fold") for name in columns), box=box.SIMPLE_HEAD, show_edge=False)
