"""Remembering what a pure function made of a user's text, in bounded memory."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_TEXTS = 16_384
_CHARACTERS = 4 * 2**20


class _Memo(dict[str, T], Generic[T]):
    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function
        self._characters = 0

    def __missing__(self, text: str) -> T:
        value = self._function(text)
        if len(self) >= _TEXTS or self._characters > _CHARACTERS:
            self.clear()
            self._characters = 0
        self[text] = value
        self._characters += len(text)
        return value


def memoised(function: Callable[[str], T]) -> Callable[[str], T]:
    """Unlike `lru_cache`, it bounds the texts' total length: one may be a megabyte, and be cited by every claim."""
    return _Memo(function).__getitem__
