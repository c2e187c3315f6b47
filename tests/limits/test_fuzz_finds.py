"""Each fuzz target, on its starting inputs and on each input that once broke it."""

from pathlib import Path

import pytest

from fuzz import targets

FINDS = sorted((Path(__file__).parent / "finds").glob("*-*"))


@pytest.mark.parametrize("target", targets.TARGETS, ids=lambda target: target.__name__)
def test_a_reader_keeps_its_promises_on_the_starting_inputs(target):
    for data in targets.TARGETS[target]:
        target(data)


@pytest.mark.parametrize("find", FINDS, ids=lambda find: find.name)
def test_a_reader_keeps_its_promises_on_an_input_that_once_broke_it(find):
    getattr(targets, find.name.partition("-")[0])(find.read_bytes())
