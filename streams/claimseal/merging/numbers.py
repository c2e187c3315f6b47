"""Reading numbers as people write them, and arithmetic that keeps to their decimal spelling."""

import math
import re
from collections.abc import Collection
from decimal import Decimal
from fractions import Fraction

from claimseal.merging.units import convert
from claimseal.records.canonical import MAX_SAFE_INTEGER

NUMBER_CHARACTERS = 400


def _grammar(point: str, comma: str) -> re.Pattern[str]:
    return re.compile(
        rf"""
        (?P<sign>[-+−]?) (?=[{point}]?\d)
        (?P<whole> (?!0)\d{{1,3}} (?P<mark>[{comma}\ '’\xa0\u2009\u202f]) \d{{3}} (?:(?P=mark)\d{{3}})* (?!\d) | \d* )
        (?:[{point}] (?P<fraction>\d+))? (?P<exponent>[eE][-+]?\d{{1,3}})?
        \s* (?P<suffix>.*)
        """,
        re.VERBOSE,
    )


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def number_in_text(text: str, decimal: str, unit: str | None) -> float | None:
    """The number in `unit`. None unless all the text is read: a suffix must be that unit, or convert to it."""
    found = _GRAMMARS[decimal].fullmatch(text.strip()) if len(text) <= NUMBER_CHARACTERS else None
    if found is None:
        return None
    sign, whole, mark, fraction, exponent, suffix = found.groups("")
    spelled = f"{'-' if sign in ('-', '−') else ''}0{whole.replace(mark, '')}.{fraction}0{exponent}"
    number = float(spelled)
    if not math.isfinite(number) or (not 0 < abs(number) <= MAX_SAFE_INTEGER and _is_rounded(number, spelled)):
        return None
    return convert(number, suffix, unit) if suffix else number


def _is_rounded(number: float, spelled: str) -> bool:
    return Decimal(repr(number)) != Decimal(spelled)


def plain(number: float) -> float:
    """Whole numbers as integers, as canonical JSON spells them."""
    if abs(number) > MAX_SAFE_INTEGER:
        return float(number)
    return int(number) if number == int(number) else number


def exactly(number: float) -> Fraction:
    """The number that was written, not its nearest double: 1.1 − 1.0 is 0.1."""
    return Fraction(repr(number))


def within(numbers: Collection[float], tolerance: float) -> bool:
    return exactly(max(numbers)) - exactly(min(numbers)) <= exactly(tolerance)
