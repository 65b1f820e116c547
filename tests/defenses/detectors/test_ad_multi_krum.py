import pytest

from fedsiege.core.errors import InputError
from fedsiege.defenses import aggregate

ON_A_LINE = [[0.0], [1], [3], [7], [20], [50]]


def test_the_closest_half_is_averaged(judge):
    result = judge("ad_multi_krum", ON_A_LINE)

    assert result.scores() == [1, 1, 4, 16, 13**2, 30**2]
    assert result.move.item() == pytest.approx(4 / 3)


@pytest.mark.parametrize("count", [3, 4, 9, 20])
def test_exactly_the_larger_half_is_flagged(judge, normal, count):
    assert len(judge("ad_multi_krum", normal(count, 5)).flagged) == count - count // 2


@pytest.mark.parametrize(("attackers", "flagged"), [(0, []), (2, [4, 5]), (6, [0, 1, 2, 3, 4, 5])])
def test_the_oracle_flags_as_many_as_attack(server, attackers, flagged):
    result = server("ad_multi_krum", [0], oracle=True).step(ON_A_LINE, true_attackers=attackers)

    assert result.flagged == flagged
    assert result.engine.oracles == ["ad_multi_krum"]


def test_without_the_oracle_the_true_count_changes_nothing(server):
    result = server("ad_multi_krum", [0]).step(ON_A_LINE, true_attackers=1)

    assert result.flagged == [3, 4, 5]
    assert not result.engine.oracles


def test_an_oracle_that_is_told_nothing_is_an_error():
    with pytest.raises(InputError, match="true number of attackers"):
        aggregate("ad_multi_krum", ON_A_LINE, oracle=True)
