"""The pool's size, on a pretend GPU whose memory is whatever the test says that work takes."""

from types import SimpleNamespace

import pretend_cuda
import pytest
import torch

from fedsiege.attacks.attack import Attack
from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.engines.processes import gpu_warm_up, pool_size
from fedsiege.lab.engines.processes.gpu_warm_up import GpuPeaks, measure_peaks
from fedsiege.lab.engines.processes.pool_size import fitting, local_processes
from fedsiege.lab.run.capacity import server_bytes
from fedsiege.lab.run.parts import build_parts

MIB = 1 << 20


@pytest.fixture
def card(monkeypatch):
    """16,000 MiB are free. Training takes 200 of them, and an attack 3,400."""
    card = SimpleNamespace(peak=0, attack=3400, attacks=0)

    def taking(work, size):
        def measured(*arguments):
            card.peak = max(card.peak, size() * MIB)
            if size() > 16_000:
                raise torch.OutOfMemoryError
            result = work(*arguments)
            card.attacks += isinstance(arguments[0], Attack)
            return result

        return measured

    with pretend_cuda.pretend_cuda(), monkeypatch.context() as patch:
        patch.setattr(gpu_warm_up, "train", taking(gpu_warm_up.train, lambda: 200))
        patch.setattr(Attack, "run", taking(Attack.run, lambda: card.attack))
        patch.setattr(pool_size, "free_memory", lambda: 1 << 40)
        patch.setattr(torch.cuda, "mem_get_info", lambda gpu: (16_000 * MIB, 16_000 * MIB))
        patch.setattr(torch.cuda, "max_memory_reserved", lambda gpu: card.peak)
        patch.setattr(torch.cuda, "reset_peak_memory_stats", lambda gpu: vars(card).update(peak=0))
        yield card


def parts_of(*words):
    clients = "clients={population: 40, per_round: 30, processes: 30, device: cuda}"
    return build_parts(load_experiment("quickstart", ("task.model=mlp", clients, *words)))


@pytest.mark.parametrize(
    ("free", "attackers", "room"), [(8000, 0, 10), (8000, 1, 6), (8000, 2, 2), (7999, 2, 1)]
)
def test_room_is_kept_for_those_who_attack_at_once(free, attackers, room):
    assert fitting(free * MIB, GpuPeaks(200 * MIB, 3400 * MIB), attackers) == room


@pytest.mark.parametrize(
    ("attack", "count"),
    [("attack.fraction=0", 14_400 // 800), ("attack.attackers=[3, 7]", 2 + 6400 // 800)],
)
def test_an_untimed_run_takes_as_many_processes_as_the_warm_up_leaves_room_for(card, attack, count):
    assert local_processes(parts_of(attack), "fork") == count


def test_a_race_that_does_not_fit_is_refused_and_so_is_an_attacker_that_does_not(card):
    with pytest.raises(InputError, match="839 MB each and 4.2 GB to attack. There is room for 3,"):
        local_processes(parts_of("admission.deadline=9"), "fork")
    card.attack = 20_000
    with pytest.raises(InputError, match="an attacker alone does not fit in cuda:0"):
        local_processes(parts_of(), "fork")


@pytest.mark.parametrize(
    "attack",
    [
        "attack.strategy=anticipate",
        "attack.trigger={name: a3fl, passes: 2}",
        "attack.strategy={name: alie, knowledge: omniscient}",
    ],
)
def test_the_warm_up_plays_a_whole_attack_and_leaves_the_model_alone(card, attack):
    parts = parts_of(attack, "attack.training.epochs=1")
    before = parts.model.vector.clone()

    assert measure_peaks(parts, pretend_cuda.DEVICE) == GpuPeaks(200 * MIB, 3400 * MIB)
    assert card.attacks == 1 and torch.equal(parts.model.vector, before)


def test_a_pinned_matrix_is_counted_as_the_next_power_of_two():
    assert [server_bytes(10, 1000, pinned) - 20_000 for pinned in (False, True)] == [40_000, 65_536]
