import pickle
import random
from contextlib import suppress

import pytest
import torch

from fedsiege.core.packing import pack, unpack
from fedsiege.core.seeds import derive, seeded

TREE = {
    "a": [1, 2.5, None, True],
    7: {"tensor": "a key like any other"},
    "raw": b"\x00\xff",
    "none": b"",
}


def test_a_tree_comes_back_with_its_keys_types_and_tensors():
    back = unpack(pack({**TREE, "t": torch.arange(6).reshape(2, 3).T}))

    assert back.pop("t").tolist() == [[0, 3], [1, 4], [2, 5]]
    assert back == TREE


def test_a_pickle_is_refused():
    with pytest.raises(ValueError, match="not packed state"):
        unpack(pickle.dumps({"a": 1}))


def test_damaged_bytes_raise_nothing_but_value_errors():
    draws, whole, read = random.Random(0), pack({**TREE, "t": torch.ones(3)}), 0
    for _ in range(2000):
        data = bytearray(whole)
        data[draws.randrange(len(data))] = draws.choice(b'0129[]{}",:tn\x00\xff')
        with suppress(ValueError):
            unpack(bytes(data))
            read += 1

    assert 0 < read < 2000


def test_each_part_of_a_key_matters():
    keys = [(0, "train", 1, 23), (0, "train", 12, 3), (1, "train", 1, 23), (0, "sample", 1, 23)]

    assert len({derive(*key) for key in keys}) == 4


def test_a_seeded_block_repeats_and_leaves_the_global_stream_alone():
    before = torch.get_rng_state()
    with seeded(3, "dropout"):
        first = torch.rand(4)
    assert torch.equal(torch.get_rng_state(), before)

    torch.rand(9)
    with seeded(3, "dropout"):
        assert torch.equal(torch.rand(4), first)
