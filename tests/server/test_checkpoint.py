import hashlib
import os

import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.server.checkpoint import Checkpoint


def state(number):
    return {
        "round": number,
        "model": torch.full([20_000], float(number)),
        "carried": {3: bytes(70_000), 4: b"x"},
    }


def files(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("*.safetensors")}


def test_a_save_writes_only_what_changed_and_deletes_what_is_stale(tmp_path):
    checkpoint = Checkpoint(tmp_path)
    checkpoint.save(state(1))
    before = files(tmp_path)
    checkpoint.save(state(2))

    assert len(files(tmp_path)) == len(before) == 3
    assert len(files(tmp_path).items() - before.items()) == 1
    assert checkpoint.load()["carried"] == state(2)["carried"]


def test_what_clients_still_carry_is_not_hashed_again(tmp_path, monkeypatch):
    checkpoint, carried = Checkpoint(tmp_path), {i: os.urandom(9000) for i in range(20)}
    checkpoint.save({"round": 1, "carried": carried})
    hashed, sha256 = [], hashlib.sha256
    monkeypatch.setattr(hashlib, "sha256", lambda data: hashed.append(len(data)) or sha256(data))

    carried[3] = os.urandom(9000)
    checkpoint.save({"round": 2, "carried": carried})

    assert sum(hashed) < 2 * 9000 and len(files(tmp_path)) == 21
    assert Checkpoint(tmp_path).load()["carried"] == carried and checkpoint.round() == 2


@pytest.mark.parametrize("survived", range(4))
def test_a_crash_at_any_step_leaves_one_whole_state(tmp_path, monkeypatch, survived):
    checkpoint = Checkpoint(tmp_path)
    checkpoint.save(state(1))
    steps = iter(range(survived))
    monkeypatch.setattr(os, "fsync", lambda descriptor: next(steps))

    with pytest.raises(StopIteration):
        checkpoint.save(state(2))

    found = checkpoint.load()
    assert found["round"] == (2 if survived == 3 else 1)
    assert (found["model"] == found["round"]).all()


def test_a_flipped_bit_is_found(tmp_path):
    Checkpoint(tmp_path).save(state(1))
    victim = max(tmp_path.glob("*.safetensors"), key=lambda path: path.stat().st_size)
    victim.write_bytes(victim.read_bytes()[:-1] + b"\x01")

    with pytest.raises(InputError, match="damaged"):
        Checkpoint(tmp_path).load()
