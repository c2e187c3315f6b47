"""How names are compared."""

import difflib
import unicodedata
from collections.abc import Iterable

from claimseal.records.memo import memoised

_MOST_MARKS = 30
"""In a row, as in Unicode's stream-safe text. NFC sorts a run of marks in quadratic time."""
_SPLIT_INTO_MARKS = "\u0f73\u0f75\u0f81"


@memoised
def fold(name: str) -> str:
    """NFC, trimmed and case-folded. Folding can undo NFC, so it is applied on both sides."""
    if not name.isascii() and _piles_up_marks(name):
        return name.strip().casefold()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", name).strip().casefold())


def _piles_up_marks(text: str) -> bool:
    is_mark = bytes(unicodedata.combining(each) > 0 or each in _SPLIT_INTO_MARKS for each in text)
    return b"\1" * (_MOST_MARKS + 1) in is_mark


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    by_folded = {fold(other): other for other in known}
    close = difflib.get_close_matches(fold(name[:200]), by_folded, n=1, cutoff=0.7)
    return by_folded[close[0]] if close else None
