def test_errors_within_three_times_the_least_stay(server):
    step = server("anchored", truth=[0, 0]).round([(1, 1), (1, 2), (2, 2), (1e30, 0)])

    assert [step.scores[client]["anchored"] for client in range(3)] == [1, 2.5, 4]
    assert list(step.kept.values()) == [True, True, False, False]
    assert step.reasons == {
        2: "anchored: its model has an MSE of 4 on the server's samples, over 3 times the "
        "round's least, 1",
        3: "anchored: its forecasts are not finite",
    }


def test_the_halfway_models_error_counts_when_it_is_the_larger(server):
    step = server("anchored", truth=[0]).round([(-1,), (1,), (0,)], start=2.0)

    assert [step.scores[client]["anchored"] for client in range(3)] == [1, 1.5**2, 1]


def test_one_honest_client_outweighs_any_majority(server):
    step = server("anchored", truth=[0]).round([(5,)] * 9 + [(0.5,)])

    assert step.vector.tolist() == [0.5]


def test_with_no_finite_forecast_nobody_stays(server):
    assert server("anchored", truth=[0]).round([(1e30,)]).kept == {0: False}
