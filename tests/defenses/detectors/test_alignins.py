import pytest
import torch


def test_a_worked_round(judge):
    rows = [[4, 3, 0, 0], [8, 6, 0, 0], [12, 9, 0, 0], [16, 12, 0, 0], [-4, 3, 0, 0]]

    result = judge("alignins", rows, [1, 0, 0, 0], sparsity=0.5)

    assert result.scores("cosine") == pytest.approx([0.8, 0.8, 0.8, 0.8, -0.8])
    assert result.scores("sign_agreement") == [1, 1, 1, 1, 0.5]
    assert result.scores() == pytest.approx([0, 0, 0, 0, 2.5])
    # Norms of 5, 10, 15 and 20 have a lower median of 10.
    assert result.move.tolist() == pytest.approx([(4 + 3 * 8) / 4, (3 + 3 * 6) / 4, 0, 0])


def test_equal_magnitudes_go_to_the_first_columns(judge):
    rows = [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], [-1, -1, 1, 1], [1, -1, -1, -2]]

    assert judge("alignins", rows, sparsity=0.5).scores("sign_agreement") == [1, 1, 1, 0, 0.5]


def test_each_limit_governs_its_own_figure(judge):
    rows, start = [[3, 4, 0]] * 4 + [[3, -4, 0]], [1, 0, 0]

    assert judge("alignins", rows, start, lambda_c=3).flagged == [4]
    assert judge("alignins", rows, start, lambda_s=3).flagged == []


def test_rescaling_rows_changes_no_flag(judge, normal):
    rows, start = normal(12, 200), normal(200)

    plain = judge("alignins", rows, start)

    assert 0 < len(plain.flagged) < 12
    assert judge("alignins", rows * (3 * normal(12, 1)).exp(), start).flagged == plain.flagged


def test_multiples_of_one_row_all_stay(judge, normal):
    rows = normal(1, 30) * torch.tensor([[1.0], [2], [4], [64]])

    assert not judge("alignins", rows, normal(30)).flagged


def test_agreement_matches_a_full_sort_across_blocks(judge, normal, monkeypatch):
    monkeypatch.setattr("fedsiege.core.columns.BLOCK_VALUES", 6 * 7)
    rows = normal(6, 100).round()  # many ties, zeros among them
    rows[0, 10:] = 0
    agrees = rows.sign() == rows.sign().sum(dim=0).sign()
    largest = rows.abs().argsort(dim=1, descending=True, stable=True)[:, :30]

    found = judge("alignins", rows).scores("sign_agreement")

    assert found == pytest.approx((agrees.gather(1, largest).sum(dim=1) / 30).tolist())
