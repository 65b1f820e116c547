import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from fedsiege.defenses.filters.multi_metrics import mahalanobis


def test_scores_match_the_formula_on_whole_models(judge, normal):
    rows, start = normal(10, 30), normal(30)
    models = (rows.double() + start).numpy()
    norms = np.linalg.norm(models, axis=1)
    parts = cdist(models, models, "cosine") ** 2, cdist(models, models, "cityblock")
    x = np.stack([part.sum(1) for part in (*parts, abs(norms[:, None] - norms))], axis=1)
    expected = np.einsum("ia,ab,ib->i", x, np.linalg.inv(np.cov(x.T)), x)

    result = judge("multi_metrics", rows, start)

    assert result.scores() == pytest.approx(expected)
    torch.testing.assert_close(result.move, rows[expected.argsort()[:3]].mean(dim=0))


def test_rescaling_a_feature_changes_no_score(normal):
    features = normal(10, 3).double() + 5

    rescaled = mahalanobis(features * torch.tensor([1e-14, 1e9, 1]))

    torch.testing.assert_close(rescaled, mahalanobis(features))


def test_a_constant_feature_is_left_out():
    features = torch.tensor([[1, 0.1], [2, 0.1], [3, 0.1]], dtype=torch.float64)

    assert mahalanobis(features).tolist() == pytest.approx([1, 4, 9])


@pytest.mark.parametrize(("count", "keep", "kept"), [(4, 0.1, 1), (10, 0.3, 3), (100, 0.29, 29)])
def test_the_kept_count_is_exact(judge, normal, count, keep, kept):
    assert len(judge("multi_metrics", normal(count, 8), normal(8), keep=keep).kept) == kept
