"""How names are compared."""

import difflib
import unicodedata
from collections.abc import Iterable

from claimseal.records.memo import memoised


@memoised
def fold(name: str) -> str:
    """NFC, trimmed and case-folded. Folding can undo NFC, so it is applied on both sides."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", name).strip().casefold())


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    by_folded = {fold(other): other for other in known}
    close = difflib.get_close_matches(fold(name[:200]), by_folded, n=1, cutoff=0.7)
    return by_folded[close[0]] if close else None
