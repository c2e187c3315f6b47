"""Remembering what a pure function made of a user's text, in bounded memory."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_TEXTS = 16_384
_CHARACTERS = 256


class _Memo(dict[str, T], Generic[T]):
    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, text: str) -> T:
        value = self._function(text)
        if len(text) <= _CHARACTERS:
            if len(self) >= _TEXTS:
                self.clear()
            self[text] = value
        return value


def memoised(function: Callable[[str], T]) -> Callable[[str], T]:
    """Unlike `lru_cache`, it keeps no long text: one may be a megabyte."""
    return _Memo(function).__getitem__
