"""What a benchmark reports, and the table and the chart that show it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from statistics import median

from rich import box
from rich.table import Table

_HOLDS, _MISSED = "#2a7f62", "#c4472f"
_LEFT, _MIDDLE, _DOUBLING, _ROW = 430, 580, 55, 26


@dataclass(frozen=True)
class Figure:
    """One value for each round, of claimseal and of what it stands beside."""

    measure: str
    unit: str
    ours: Sequence[float]
    beside: str = ""
    theirs: Sequence[float] = ()
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratios(self) -> list[float]:
        if not self.theirs:
            return []
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def strain(self) -> float | None:
        """The median ratio as a share of what the target allows. Past 1, the target is missed."""
        if self.at_most:
            return median(self.ratios or self.ours) / self.at_most
        return self.at_least / median(self.ratios) if self.at_least else None

    @property
    def ratio(self) -> str:
        return f"{median(self.ratios):.2f}×" if self.theirs else ""

    @property
    def target(self) -> str:
        bound = f"≤ {self.at_most:g}" if self.at_most else f"≥ {self.at_least:g}" if self.at_least else ""
        return bound and bound + ("×" if self.theirs else f" {self.unit}")

    def amount(self, values: Sequence[float]) -> str:
        value = median(values)
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def table(figures: Sequence[Figure]) -> Table:
    """It is Markdown too."""
    shown = Table("Measure", "claimseal", "Beside", "Ratio", "Range of rounds", "Target", box=box.MARKDOWN)
    for figure in figures:
        strain, ratios = figure.strain, figure.ratios
        shown.add_row(
            figure.measure,
            figure.amount(figure.ours),
            f"{figure.beside}: {figure.amount(figure.theirs)}" if figure.theirs else "",
            figure.ratio,
            f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else "",
            "" if strain is None else f"{figure.target}, {'holds' if strain <= 1 else 'missed'}",
        )
    return shown


def bars(figures: Sequence[Figure]) -> Table:
    """The chart for a terminal: each bar is the share of its target that a figure takes."""
    shown = Table.grid(padding=(0, 1))
    for figure in figures:
        if (strain := figure.strain) is not None:
            bar = "█" * min(round(strain * 20), 60)
            shown.add_row(_label(figure), f"[green]{bar[:20]:20}[/]│[red]{bar[20:]}", f"{strain:.0%} of the target")
    return shown


def svg(figures: Sequence[Figure]) -> str:
    """The same chart on a logarithmic scale, with the targets as its axis."""
    strains = [(figure, figure.strain) for figure in figures if figure.strain is not None]
    height = _ROW * (len(strains) + 2)
    parts = [
        f'<rect width="100%" height="100%" fill="white"/><path d="M{_MIDDLE} {_ROW}V{height - 8}" stroke="#444"/>',
        _text(_MIDDLE - 8, 18, "end", "← within the target"),
        _text(_MIDDLE + 8, 18, "start", "past it →"),
    ]
    for row, (figure, strain) in enumerate(strains, 2):
        y, length = _ROW * row, min(abs(math.log2(strain)), 2.5) * _DOUBLING
        x, colour = (_MIDDLE - length, _HOLDS) if strain <= 1 else (_MIDDLE, _MISSED)
        said = f"{figure.ratio or figure.amount(figure.ours)} (target {figure.target})"
        parts.append(f'<rect x="{x:.0f}" y="{y - 13}" width="{max(length, 2):.0f}" height="17" fill="{colour}"/>')
        parts += [_text(_LEFT, y, "end", _label(figure)), _text(x + length + 8, y, "start", said)]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def _label(figure: Figure) -> str:
    return figure.measure.replace("`", "") + (f" / {figure.beside}" if figure.beside else "")


def _text(x: float, y: int, anchor: str, text: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
