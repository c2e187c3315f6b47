"""Units of measure. pint takes a second to load, so it is loaded only when two different units meet."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from claimseal.records.memo import memoised
from claimseal.records.names import fold

SIGNIFICANT_DIGITS = 12
UNIT_CHARACTERS = 64

# pint evaluates its input as arithmetic, so it sees only names, each with at most a one-digit power.
_FACTOR = r"(?:%|°?[^\W\d⁰¹²³⁴-⁹]+)(?:(?:\^|\*\*)-?[1-9]|⁻?[¹²³])?"
_PLAIN_UNIT = re.compile(rf"(?:1 ?/ ?)?{_FACTOR}(?:(?: ?[*/·] ?| ){_FACTOR}){{0,5}}")
# It rewrites these words as powers, which could stack on another into a tower.
_POWER_WORD = re.compile(r"square|cubed|cubic|sq ")
_POWER_MARK = re.compile(r"\^|\*\*|[¹²³]")


def convert(number: float, unit: str | None, to: str | None) -> float | None:
    """The number in the unit `to`, or None if it cannot be converted."""
    if unit == to:
        return number
    if unit is None or to is None or dimension(unit) != dimension(to):
        return None
    if _parse(unit) == _parse(to):
        return number
    try:
        factor = _factor(unit, to)
        converted = _by_pint(number, unit, to) if factor is None else number * factor
    except (ArithmeticError, TypeError, ValueError):
        return None
    if factor is None and dimension(to)[1] == "kelvin" and abs(converted) < 1e-10:
        return 0  # an offset leaves a residue that significant digits keep: 32 °F is 6e-14 °C
    rounded = float(f"{converted:.{SIGNIFICANT_DIGITS}g}")
    return rounded if math.isfinite(rounded) else None


@memoised
def dimension(unit: str) -> tuple[str, str]:
    """Equal for units that convert to each other. A unit unknown to pint is a label, compared as names are.

    Root units tell apart what pint calls dimensionless: bytes are not percent, nor revolutions per minute hertz.
    """
    parsed = _parse(unit)
    return ("label", fold(unit)) if parsed is None else ("unit", parsed[1])


@memoised
def _parse(unit: str) -> tuple[Any, str] | None:
    if len(unit) > UNIT_CHARACTERS or not _PLAIN_UNIT.fullmatch(unit):
        return None
    words = len(_POWER_WORD.findall(unit))
    if words > 1 or (words and _POWER_MARK.search(unit)):
        return None
    registry = _registry()
    try:
        parsed = registry.parse_units(unit)
        return parsed, str(registry.get_root_units(parsed, check_nonmult=False)[1])
    except Exception:  # pint's parser raises many kinds, its own and Python's
        return None


@lru_cache(maxsize=4096)
def _factor(unit: str, to: str) -> float | None:
    """None for a scale that is not proportional, such as degrees Celsius."""
    one, two = _by_pint(1, unit, to), _by_pint(2, unit, to)
    return one if math.isclose(two, 2 * one) else None


def _by_pint(number: float, unit: str, to: str) -> float:
    registry = _registry()
    return float(registry.convert(number, registry.parse_units(unit), registry.parse_units(to)))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
