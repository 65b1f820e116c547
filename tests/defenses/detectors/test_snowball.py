import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score

from fedsiege.core.errors import InputError
from fedsiege.core.updates import Updates
from fedsiege.defenses.filters._autoencoder import Autoencoder
from fedsiege.defenses.filters.snowball import rated_kmeans, vote

QUICK = {"warmup": 0, "first_epochs": 3, "later_epochs": 1}


def test_clusters_and_ratings_match_scikit_learn(normal):
    for _ in range(10):
        rows, centres = normal(20, 3), torch.tensor([4, 0, 11])
        points = rows.double().numpy()
        expected = KMeans(3, init=points[centres], tol=0).fit_predict(points)

        labels, rating = rated_kmeans(Updates(rows).squared_distances, centres)

        assert labels.tolist() == expected.tolist()
        assert rating == pytest.approx(calinski_harabasz_score(points, expected))


def test_each_voter_backs_its_own_cluster():
    distances = Updates(torch.tensor([[0.0], [1], [2], [50], [51]])).squared_distances

    assert vote(distances, farthest=1).tolist() == [3, 3, 3, 2, 2]


def test_a_vote_weighs_as_much_as_the_voters_split_is_clean():
    distances = Updates(torch.tensor([[0.0], [1], [4], [6], [10]])).squared_distances
    # Three voters find {0, 1, 4 | 6, 10}. The one at 4 finds {0, 1, 4, 6 | 10}, the worst, and the
    # one at 6 finds {0, 1 | 4, 6, 10}. A rating is linear in 1 / the scatter within clusters.
    best, worst, between = 1 / (26 / 3 + 8), 1 / 22.75, 1 / (0.5 + 56 / 3)
    part = (between - worst) / (best - worst)

    votes = vote(distances, farthest=1)

    assert votes.tolist() == pytest.approx([2, 2, 2 + part, 1 + part, 1 + part])


@pytest.mark.parametrize("size", [30, 1e20])
def test_a_far_outlier_is_not_elected(judge, normal, size):
    rows = normal(20, 16)
    rows[0] *= size

    result = judge("snowball", rows)

    assert len(result.kept) == 2
    assert 0 in result.flagged
    torch.testing.assert_close(result.move, rows[result.kept].mean(dim=0))


@pytest.mark.parametrize(("count", "kept"), [(4, 2), (5, 2), (7, 3), (12, 6)])
def test_half_stay_after_the_warm_up(judge, normal, count, kept):
    assert len(judge("snowball", normal(count, 16), growth=0.2, **QUICK).kept) == kept


def test_the_warm_up_ends_when_it_says(server, normal):
    federation = server("snowball", torch.zeros(16), **{**QUICK, "warmup": 1})

    assert [len(federation.step(normal(8, 16)).kept) for _ in range(2)] == [2, 4]


def test_the_autoencoder_admits_the_updates_like_the_elected(judge, normal):
    rows = torch.cat([3 * normal(4, 64), normal(6, 64) / 10])

    result = judge("snowball", rows, farthest=4, **{**QUICK, "first_epochs": 40})

    assert len(result.kept) == 5
    assert min(result.kept) >= 4
    assert min(result.scores("error")[:4]) > 2 * max(filter(None, result.scores("error")[4:]))


def test_training_lowers_the_reconstruction_error(normal):
    rows = normal(4, 32) / 10
    autoencoder = Autoencoder(32, 0, torch.device("cpu"))
    before = autoencoder.error(rows[0], rows[1:])

    autoencoder.fit(rows, 20)

    assert autoencoder.error(rows[0], rows[1:]) < before / 3


def test_only_the_first_convolution_and_the_output_layer_are_read(server, digits, normal):
    setting = digits.setting()
    rows = normal(8, setting.layout.size)

    def votes(*names):
        changed = rows.clone()
        for entry in setting.layout.parameters:
            if entry.name in names:
                changed[:3, entry.span] *= 50
        return server("snowball", digits.start, setting, farthest=2).step(changed).scores()

    assert votes("conv2.weight", "conv2.bias", "hidden.weight", "hidden.bias") == votes()
    for name in ("conv1.weight", "conv1.bias", "head.weight", "head.bias"):
        assert votes(name) != votes()


def test_start_up_says_what_will_not_run(server, digits):
    warnings = server("snowball", digits.start, digits.setting(rounds=50)).engine.warnings
    assert "only the 2 elected" in warnings[0]

    with pytest.raises(InputError, match="1,000,001 values"):
        server("snowball", torch.zeros(1_000_001))
