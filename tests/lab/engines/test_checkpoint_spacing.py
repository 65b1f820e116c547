import time
from types import SimpleNamespace

import pytest

from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.engines.hosting import Hosting
from fedsiege.lab.engines.simulated.engine import simulate
from fedsiege.lab.run import rounds
from fedsiege.server.checkpoint import Checkpoint

SMALL = ("engine=simulated", "task.model=mlp", "clients.per_round=2", "attack=null", "rounds=8")


@pytest.mark.parametrize(
    ("round_s", "every", "expected"),
    [(0.4, 1, [1, 4, 7, 8]), (0.4, 2, [2, 6, 8]), (1.5, 1, [1, 2, 3, 4, 5, 6, 7, 8])],
)
def test_a_simulations_checkpoints_are_a_second_apart(
    tmp_path, monkeypatch, round_s, every, expected
):
    ended, saved = [], []
    clock = SimpleNamespace(monotonic=lambda: round_s * len(ended), perf_counter=time.perf_counter)
    monkeypatch.setattr(rounds, "time", clock)
    save = Checkpoint.save
    monkeypatch.setattr(Checkpoint, "save", lambda c, s: (saved.append(s["round"]), save(c, s)))
    experiment = load_experiment("quickstart", [*SMALL, f"checkpoint_every={every}"])

    simulate(experiment, tmp_path / "run", False, Hosting(watcher=lambda *row: ended.append(row)))

    assert saved == expected
