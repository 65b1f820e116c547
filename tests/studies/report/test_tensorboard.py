from types import SimpleNamespace

from fedsiege.studies.report.tensorboard import round_times


def test_each_round_has_its_own_time_and_a_resumption_leaves_a_gap():
    logs = {
        "events": [
            {"event": "started", "after_round": 0, "time": "1970-01-01T00:00:10+00:00"},
            {"event": "resumed", "after_round": 2, "time": "1970-01-01T00:10:00+00:00"},
        ],
        "rounds": [{"round": n, "elapsed_s": s} for n, s in enumerate([1, 3, 7], 1)],
    }
    run = SimpleNamespace(rows=logs.get, manifest={"created": "1970-01-01T00:00:00+00:00"})

    assert [time for _, time in round_times(run)] == [11, 13, 604]
