import pytest
import torch

# Cosines: 1 between the first two, 0.6 from each of them to the third.
AGREED = [[1, 0], [2, 0], [3, 4]]
OPPOSED = [[3, 0], [0, 3], [-6, 0]]  # 0, -1 and 0


def test_the_step_is_cut_by_the_median_cosine(rounds):
    step = rounds({"name": "trust_rate", "floor": 0.2, "full": 0.8}, 2).play(AGREED)

    assert step.notes["trust_rate"] == pytest.approx({"agreement": 0.6, "rate": 0.2 + 0.8 * 0.75})
    assert step.vector.tolist() == pytest.approx([0.8 * 2, 0.8 * 4 / 3])


def test_trust_fades_to_the_floor_when_clients_stop_agreeing(rounds):
    server = rounds({"name": "trust_rate", "floor": 0.2, "full": 0.3, "memory": 0.5}, 2)

    rates = [server.play(rows).notes["trust_rate"]["rate"] for rows in [AGREED, *[OPPOSED] * 40]]

    assert rates[:4] == pytest.approx([1, 1, 0.6, 0.4]) and rates[-1] == pytest.approx(0.2)


def test_a_fifth_of_the_round_cannot_raise_it_alone(rounds):
    rows = torch.eye(10)
    rows[:2] = 1e6 * rows[2:].sum(dim=0)

    assert rounds("trust_rate", 10).play(rows).notes["trust_rate"]["rate"] == 0.1


def test_one_update_left_by_a_later_filter_earns_no_trust(rounds):
    step = rounds(["trust_rate", {"name": "krum", "f": 1}], 1).play([1, 1, 1, 1, 1])

    assert step.vector.item() == pytest.approx(0.1)
