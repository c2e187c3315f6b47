"""RFC 6962 Merkle trees: roots, and proofs that one leaf is under a root."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

from claimseal.records.canonical import digest_bytes


def root(leaves: Sequence[bytes]) -> bytes:
    if not leaves:
        return sha256(b"").digest()
    level = [_leaf(leaf) for leaf in leaves]
    while len(level) > 1:
        level = _parents(level)
    return level[0]


def sorted_root(digests: Iterable[str]) -> str:
    """The root whose leaves are these digests' 32 bytes, sorted."""
    return "sha256:" + root(sorted(map(digest_bytes, digests))).hex()


def inclusion_path(leaves: Sequence[bytes], index: int) -> list[bytes]:
    """The sibling hashes from one leaf up to the root."""
    level, path = [_leaf(leaf) for leaf in leaves], []
    while len(level) > 1:
        if index ^ 1 < len(level):
            path.append(level[index ^ 1])
        level, index = _parents(level), index // 2
    return path


def is_included(leaf: bytes, index: int, size: int, path: Sequence[bytes], expected_root: bytes) -> bool:
    if not 0 <= index < size:
        return False
    node, siblings = _leaf(leaf), list(path)
    while size > 1:
        if index ^ 1 < size:
            if not siblings:
                return False
            sibling = siblings.pop(0)
            node = sha256(b"\1" + (sibling + node if index & 1 else node + sibling)).digest()
        index, size = index // 2, (size + 1) // 2
    return not siblings and node == expected_root


def _leaf(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def _parents(level: list[bytes]) -> list[bytes]:
    """Carrying an odd last node up unchanged builds the same tree as splitting at a power of two."""
    pairs = [sha256(b"\1" + level[at] + level[at + 1]).digest() for at in range(0, len(level) - 1, 2)]
    return pairs + level[-1:] if len(level) & 1 else pairs
