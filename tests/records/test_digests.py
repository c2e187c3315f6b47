import base64
import hashlib
import json
import os
from pathlib import Path

import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from claimseal.records import merkle
from claimseal.records.canonical import canonical, reference

awkward_text = st.text(st.sampled_from('a0.e,:"\\[}\n\x1f\x7fé\ue000\uffff\U0001f600'), max_size=5)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53) + 1, 2**53 - 1)
round_floats = st.builds(lambda digits, power: float(f"{digits}e{power}"), st.integers(-99, 99), st.integers(-9, 23))
documents = st.recursive(
    st.none() | st.booleans() | numbers | round_floats | st.text() | awkward_text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(awkward_text, inner, max_size=4),
    max_leaves=8,
)


def vectors(pattern):
    """The published test vectors, if CLAIMSEAL_TEST_DATA names a folder with rfc8785/ and rfc6962/."""
    if "CLAIMSEAL_TEST_DATA" not in os.environ:
        pytest.skip("CLAIMSEAL_TEST_DATA does not name the folder with the published vectors")
    found = sorted(Path(os.environ["CLAIMSEAL_TEST_DATA"]).glob(pattern))
    assert found
    return found


def root_by_the_rfc(leaves):
    if len(leaves) < 2:
        return hashlib.sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = 2 ** ((len(leaves) - 1).bit_length() - 1)
    return hashlib.sha256(b"\1" + root_by_the_rfc(leaves[:split]) + root_by_the_rfc(leaves[split:])).digest()


@settings(max_examples=1500)
@given(documents)
@example({"\uffff": 1, "\U0001f600": 2})
@example([-0.0, 2.0, 1e16, 1e21, 1e-5, 1e-6, 1e-7, 5e-324])
def test_fast_canonical_form_equals_rfc8785s(document):
    assert canonical(document) == rfc8785.dumps(document) == reference(document)


@given(documents)
def test_canonical_bytes_read_back_to_themselves(document):
    assert canonical(json.loads(canonical(document))) == canonical(document)


@pytest.mark.parametrize("number", [float("nan"), float("inf"), 2**53 + 1, -(2**53) - 1, 10**21, 10**400])
def test_number_that_json_readers_would_change_is_refused(number):
    with pytest.raises(ValueError, match="send it as text"):
        canonical({"value": [number]})


@pytest.mark.parametrize("size", range(20))
def test_root_and_proofs_follow_rfc6962(size):
    leaves = [bytes([number]) for number in range(size)]
    root = merkle.root(leaves)
    assert root == root_by_the_rfc(leaves)
    for index, leaf in enumerate(leaves):
        path = merkle.inclusion_path(leaves, index)
        assert merkle.is_included(leaf, index, size, path, root)
        assert not merkle.is_included(b"other", index, size, path, root)
        assert not merkle.is_included(leaf, index + 1, size, path, root)
        assert not merkle.is_included(leaf, index, size, [*path, root], root)


def test_published_rfc8785_vectors():
    for given_file in vectors("rfc8785/input/*.json"):
        expected = given_file.parent.with_name("output") / given_file.name
        assert canonical(json.loads(given_file.read_bytes())) == expected.read_bytes()


def test_published_rfc6962_vectors():
    spelled = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
    leaves = list(map(bytes.fromhex, spelled))
    for vector in (json.loads(path.read_bytes()) for path in vectors("rfc6962/inclusion/[0-9]/*.json")):
        tree, index = leaves[: vector["treeSize"]], vector["leafIdx"]
        assert merkle.root(tree) == base64.b64decode(vector["root"])
        assert merkle.inclusion_path(tree, index) == list(map(base64.b64decode, vector["proof"] or ()))
    for vector in (json.loads(path.read_bytes()) for path in vectors("rfc6962/consistency/[0-9]/*.json")):
        for end in "12":
            assert merkle.root(leaves[: vector["size" + end]]) == base64.b64decode(vector["root" + end])
