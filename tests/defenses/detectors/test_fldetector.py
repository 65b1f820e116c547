import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.filters._lbfgs import hessian_products
from fedsiege.defenses.filters.fldetector import without_trend

ERRATIC = (1, 4)


def product(steps, changes, vector):
    return next(hessian_products(steps, changes, lambda span: vector[None, span], [slice(None)]))[0]


def play(federation, rounds, invited=lambda round: range(8)):
    """Honest clients descend quadratic losses, and the erratic ones send noise."""
    optima = torch.randn(8, 30, generator=torch.Generator().manual_seed(0))
    for _ in range(rounds):
        rows = 0.1 * (optima - federation.broadcast())
        random = torch.Generator().manual_seed(federation.round)
        rows[list(ERRATIC)] = torch.randn(2, 30, generator=random) / 10
        ids = [c for c in invited(federation.round) if c not in federation.engine.banned]
        federation.step(rows[ids], ids)
    return federation


def test_the_newest_step_maps_to_the_newest_change(normal):
    steps, changes = list(normal(4, 12)), list(normal(4, 12))

    torch.testing.assert_close(product(steps, changes, steps[-1]), changes[-1].double())


def test_pairs_that_define_no_hessian_give_zero(normal):
    assert not product([torch.ones(5)], [torch.zeros(5)], normal(5)).any()


def test_predictions_start_from_the_model_that_each_client_last_saw(server):
    # Each update is 0.5 * (optimum - w), so H = -0.5 exactly and honest errors are zero.
    federation = server("fldetector", [0.0])
    optima = {0: 8, 1: 16, 2: 24, 3: 0}
    for ids in ([0, 1, 2], [0, 1, 2], [1]):
        w = federation.broadcast().item()
        federation.step([[0.5 * (optima[client] - w)] for client in ids], ids)
    w = federation.broadcast().item()
    lies = {0: 1, 1: 0, 2: -2, 3: 100}

    federation.step([[0.5 * (optima[client] - w) + lies[client]] for client in optima])

    assert federation.scores("error")[:3] == pytest.approx([1, 0, 2], abs=1e-6)
    assert federation.scores()[3] is None


def test_erratic_clients_are_banned_and_the_model_returns(server):
    federation = play(server("fldetector", torch.ones(30), window=4), 5)
    assert not federation.engine.banned

    play(federation, 1)

    assert federation.engine.banned == set(ERRATIC)
    assert federation.flagged == list(ERRATIC)
    assert federation.vector.equal(torch.ones(30))
    assert play(federation, 1).scores() == [None] * 6


@pytest.mark.parametrize("repeat", [False, True])
def test_monitoring_ends_at_the_first_detection_unless_it_repeats(server, repeat):
    federation = play(server("fldetector", torch.ones(30), window=4, repeat=repeat), 6)
    assert federation.last.record()["banned"] == list(ERRATIC) and federation.last.rolled_back

    assert any(play(federation, 3).scores()) == repeat


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_a_score_that_only_follows_the_shards_size_is_flat_and_an_outlier_stays(power):
    sizes = dict(enumerate([4, 9, 16, 25, 36, 49, 64]))
    scores = {client: size**power for client, size in sizes.items()}
    scores[1] *= 3

    found = [score / 25**power for score in without_trend(scores, sizes).values()]

    assert found == pytest.approx([1, 3, 1, 1, 1, 1, 1])


def test_without_rollback_the_others_carry_on(server):
    federation = play(server("fldetector", torch.ones(30), window=4, rollback=False), 6)

    assert federation.engine.banned == set(ERRATIC)
    assert (federation.vector - 1).norm() > federation.move.norm() > 0


def test_monitoring_can_begin_later(server):
    federation = play(server("fldetector", torch.ones(30), window=4, start=3), 2)
    origin = federation.vector

    assert not play(federation, 5).engine.banned
    assert play(federation, 1).vector.equal(origin)


def test_an_absent_client_is_banned_too_and_stays_out(server):
    federation = server("fldetector", torch.ones(30), window=4)

    play(federation, 6, lambda round: range(8) if round < 6 else [0, 2, 3, 5])
    federation.restart()

    assert federation.engine.banned == set(ERRATIC)
    assert federation.step(torch.ones(3, 30), [0, 1, 2]).flagged == [1]


def test_a_ban_of_everyone_present_still_rolls_back(server):
    federation = server("fldetector", torch.ones(30), window=8)

    play(federation, 10, lambda round: range(8) if round < 10 else ERRATIC)

    assert federation.flagged == list(ERRATIC)
    assert federation.vector.equal(torch.ones(30))


def test_the_order_of_the_rows_changes_no_score(server):
    def scores(invited):
        last = play(server("fldetector", torch.ones(30)), 5, invited).last
        return [last.scores[client]["fldetector"] for client in range(8)]

    shuffled = scores(lambda round: [(3 * client + round) % 8 for client in range(8)])

    assert shuffled == pytest.approx(scores(lambda round: range(8)), rel=1e-3)


def test_a_checkpoint_changes_nothing_and_holds_no_stale_model(server):
    def invited(round):
        return [client for client in range(8) if (client + round) % 3]

    plain, resumed = (server("fldetector", torch.ones(30), window=5) for _ in range(2))
    for _ in range(6):
        play(plain, 1, invited)
        play(resumed, 1, invited).restart()

        assert resumed.last.scores == plain.last.scores
    assert any(plain.scores())
    assert list(resumed.engine.state()["fldetector"]["memory"]["history"]["models"]) == [5, 6]


def test_a_run_too_short_for_a_ban_is_warned_of(server, digits):
    engine = server("fldetector", digits.start, digits.setting(rounds=11)).engine

    assert "before round 12" in engine.warnings[0]


def test_a_history_too_large_for_the_machine_is_refused(server, digits):
    with pytest.raises(InputError, match="last update of each of 10,000,000,000 clients"):
        server("fldetector", digits.start, digits.setting(population=10**10))
    # A short run meets few of them.
    assert server("fldetector", digits.start, digits.setting(population=10**10, rounds=20))
