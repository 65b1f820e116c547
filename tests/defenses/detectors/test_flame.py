import pytest
import torch
from sklearn.cluster import HDBSCAN

from fedsiege.defenses.filters._scores import cosine_distances


def test_the_majority_is_clipped_to_the_median_norm_of_all(judge):
    rows = [[1, 0], [2, 0], [9, 0], [0, 3], [0, -5]]

    result = judge("flame", rows, noise_lambda=0)

    assert result.scores() == [0, 0, 0, 1, 1]
    assert result.move.tolist() == [(1 + 2 + 3) / 3, 0]


@pytest.mark.parametrize("count", [3, 4, 7, 10, 30])
def test_over_half_stay_and_the_step_is_bounded(judge, normal, count):
    rows = normal(count, 12) * normal(count, 1).exp()

    result = judge("flame", rows, normal(12), noise_lambda=0)

    assert len(result.kept) > count / 2
    assert result.move.norm() <= rows.norm(dim=1).quantile(0.5) + 1e-5


def test_the_majority_is_the_cluster_that_hdbscan_finds(judge, normal):
    for count in range(5, 25):
        rows = normal(count, 6).double()
        solver = HDBSCAN(
            count // 2 + 1, 1, metric="precomputed", allow_single_cluster=True, copy=True
        )
        labels = solver.fit_predict(cosine_distances(rows @ rows.T).numpy())

        assert judge("flame", rows).kept == (labels == 0).nonzero()[0].tolist()


def test_scale_shows_in_model_space_and_not_in_update_space(judge, normal):
    rows, start = normal(10, 50) / 10, normal(50)
    row = judge("flame", rows, start).kept[0]
    scaled = rows.clone()
    scaled[row] *= 100

    assert row in judge("flame", scaled, start).flagged
    before, after = (judge("flame", x, start, space="update").kept for x in (rows, scaled))
    assert before == after


def test_noise_follows_the_server_step_and_spares_buffers(server, digits_bn):
    setting = digits_bn.setting(server_lr=0.5)
    width = setting.layout.trainable
    rows = torch.zeros(3, setting.layout.size)
    rows[:, 0] = 4

    move = server("flame", digits_bn.start, setting, noise_lambda=0.01).step(rows).move

    assert move[1:width].std() == pytest.approx(0.04, rel=0.05)
    assert not move[width:].any()
