"""The limit on a result's size, applied while the merge works.

A small set can imply a vast result: n overlapping intervals name n² claims. Each step that multiplies its input pays
here first, so such a set is refused before it is built.
"""


class TooLarge(Exception):
    """The result would pass its limit."""


class Budget:
    def __init__(self, size_bytes: int) -> None:
        self.left_bytes = size_bytes

    def spend(self, size_bytes: int) -> None:
        self.left_bytes -= size_bytes
        if self.left_bytes < 0:
            raise TooLarge
