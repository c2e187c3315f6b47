"""Each fuzz target, on its starting inputs and on any input that `make fuzz` has saved in finds/."""

from pathlib import Path

import pytest

from fuzz import targets

FINDS = Path(__file__).parent / "finds"


@pytest.mark.parametrize("target", targets.TARGETS, ids=lambda target: target.__name__)
def test_a_reader_keeps_its_promises(target):
    found = [path.read_bytes() for path in sorted(FINDS.glob(f"{target.__name__}-*"))]
    for data in targets.TARGETS[target] + found:
        target(data)
