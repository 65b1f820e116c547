"""What a deadline trades, from runs that are written by hand."""

import json

import pytest

from fedsiege.studies.report.comparison.cells import collect
from fedsiege.studies.report.comparison.deadlines import choices, section


@pytest.fixture
def timed(stored):
    """Client 0 attacks, 1 is on time in both rounds, and 2 and 3 are late in those given."""

    def write(deadline, timing, asr, accuracies, late=((), ()), seed=0):
        words = [f"admission.deadline={deadline}", f"attack.timing={timing}", f"seed={seed}"]
        figures = {"asr_during": asr, "attacked_rounds": 2, "flags": []}
        folder = stored("-".join(words), words, manifest={"attackers": [0]}, **figures)
        rule, misses = {"deadline_s": deadline, "calibrating": False}, [(1, 2), (), *late]
        rounds = [
            {"round": n, "accuracy": value, "elapsed_s": n * deadline, "rule": rule}
            for n, value in enumerate(accuracies, 1)
        ]
        updates = [
            {"round": n, "client": client, "outcome": "late" if n in missed else "accepted"}
            for n in (1, 2)
            for client, missed in enumerate(misses)
        ]
        for name, rows in (("rounds", rounds), ("updates", updates)):
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))
        return folder

    return write


def test_each_deadline_has_its_time_its_losers_and_its_strongest_attack(timed):
    runs = [
        timed(1, "naive", 0.0, [0.5, 0.6], late=((1, 2), (1,))),
        timed(10, "naive", 0.2, [0.77, 0.8]),
        timed(10, "precompute", 0.9, [0.5, 0.8]),
        timed(10, "precompute", 0.5, [0.5, 0.8], seed=1),
    ]

    short, long = found = choices(collect(runs))

    assert (short.deadline, short.time_s, short.late) == ("1.0s", None, 3 / 6)
    assert short.shut_out == pytest.approx(1 / 3)
    assert (long.target, long.time_s, long.worst_asr) == pytest.approx((0.76, 50 / 3, 0.7))
    assert "precompute" in long.worst_attack and long.shut_out == 0
    assert section(found).blocks[0].uri.startswith("data:image/svg")


def test_runs_with_one_deadline_have_nothing_to_choose(timed):
    assert not choices(collect([timed(1, name, 0, [0.5]) for name in ("naive", "precompute")]))
