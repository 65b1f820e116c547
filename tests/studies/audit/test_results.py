import json

import pytest

from fedsiege.studies.audit.directory import RESULTS
from fedsiege.studies.audit.results import AuditResults


@pytest.mark.parametrize(
    ("winner", "flags", "worst"), [(0.03, ["ensemble_better"], 0.34), (0.5, [], 0.5), (None, [], 1)]
)
def test_the_table_gives_the_worse_of_the_winner_and_the_stock_attack(
    tmp_path, winner, flags, worst
):
    entry = {"net_asr": winner, "interval": [0, 1], "seeds": [], "attack": "a.yaml"}
    entry |= {"flags": flags, "ensemble": {"net_asr": 0.34}}
    stored = {"format_version": 1, "goal": "backdoor", "defenses": {"median": entry}}
    (tmp_path / RESULTS).write_text(json.dumps(stored))
    assert list(AuditResults(tmp_path).table()["worst"]) == [worst]
