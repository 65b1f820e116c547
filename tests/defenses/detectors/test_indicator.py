import pytest
import torch

from fedsiege.core.errors import InputError

QUICK = {"samples": 20, "epochs": 60, "lr": 0.02, "mu": 0.1}


def test_clients_get_the_planted_weights_and_the_old_statistics(server, digits_bn):
    setting = digits_bn.setting()
    width, before = setting.layout.trainable, digits_bn.start.clone()

    sent = server("indicator", digits_bn.start, setting, samples=20, epochs=2).broadcast()

    assert sent[width:].equal(before[width:])
    assert not sent[:width].equal(before[:width])
    assert digits_bn.start.equal(before)


def test_a_zero_update_is_flagged_and_one_that_forgets_stays(server, digits_bn):
    setting = digits_bn.setting()
    federation = server("indicator", digits_bn.start, setting, **QUICK)
    sent = federation.broadcast()
    forgetting, hiding = torch.zeros(2, len(sent))
    for entry in setting.layout.head:  # every answer moves on by one class
        entry.view(forgetting).copy_(entry.view(sent).roll(1, dims=0) - entry.view(sent))
    hiding[setting.layout.trainable :] = 50  # a client's own statistics are never used

    result = federation.step(torch.stack([torch.zeros_like(forgetting), hiding, forgetting]))

    assert result.notes["planted"] == 1
    assert result.notes["pool"] == "noise"
    assert result.scores()[:2] == [1, 1]
    assert result.scores()[2] <= 0.5
    assert result.scores("label")[0] == result.scores("label")[1]
    assert result.flagged == [0, 1]
    torch.testing.assert_close(result.move, forgetting)


def test_the_penalty_holds_the_model_near(server, digits_bn):
    def moved(mu):
        options = {"samples": 20, "epochs": 20, "mu": mu}
        sent = server("indicator", digits_bn.start, digits_bn.setting(), **options).broadcast()
        return (sent - digits_bn.start).norm()

    assert moved(20) < moved(0) / 2


def test_planting_stops_once_the_loss_has_settled(server, digits):
    federation = server("indicator", digits.start, digits.setting(), samples=20, lr=1e-12)

    assert federation.step(torch.zeros(1, len(digits.start))).notes["epochs"] == 11


def test_clipping_uses_the_median_of_those_who_stay(server, digits):
    rows = torch.zeros(3, len(digits.start))
    rows[:, 0] = torch.tensor([0.01, 0.02, 0.09])
    options = {"samples": 400, "epochs": 1, "clip": True}

    result = server("indicator", digits.start, digits.setting(), **options).step(rows)

    assert result.move[0] == pytest.approx(0.05 / 3, rel=1e-3)


def test_the_pool_is_planted_and_outlives_a_checkpoint(server, digits_bn):
    asked = []

    def load_pool(*request):
        asked.append(request)
        return torch.eye(8).expand(9, 1, 8, 8) * torch.linspace(0, 1, 9).view(9, 1, 1, 1)

    options = {"pool": "cifar10", "pool_path": "here", "epochs": 2, "batch_size": 8}
    setting = digits_bn.setting(load_pool=load_pool)
    plain, resumed = (server("indicator", digits_bn.start, setting, **options) for _ in range(2))
    rows = torch.zeros(1, len(digits_bn.start))
    plain.step(rows)
    resumed.step(rows).restart()

    assert resumed.broadcast().equal(plain.broadcast())
    assert set(asked) == {("cifar10", "here", 800)}
    assert plain.notes["pool"] == "cifar10"


def test_it_warns_of_no_batch_norm_and_of_few_images(server, digits, digits_bn):
    def warnings(task, **options):
        return " ".join(server("indicator", task.start, task.setting(), **options).engine.warnings)

    assert not warnings(digits_bn)
    assert "no BatchNorm" in warnings(digits)
    assert "only 12.0 for each" in warnings(digits_bn, samples=120)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "digits"}, "the task's own dataset"),
        ({"pool_path": "pictures"}, "pool does not say what it holds"),
        ({"pool": "cifar10"}, "nothing here can load a dataset"),
    ],
)
def test_a_pool_that_cannot_work_is_refused(server, digits, options, message):
    with pytest.raises(InputError, match=message):
        server("indicator", digits.start, digits.setting(), **options)
