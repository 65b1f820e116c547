"""Without a timing policy, the final model depends on the seed alone."""

import signal

import pytest

SMALL = (
    "rounds=6",
    "clients={population: 8, per_round: 5}",
    "attack={fraction: 0.25, start: 2}",
    "task.model=cnn_bn",
    "training.epochs=1",
    "defense=[scaffold, foolsgold]",
)


@pytest.fixture(scope="module")
def undisturbed(module_site):
    return module_site.run(*SMALL)


def test_each_client_has_a_process_of_its_own(undisturbed):
    pairs = {(row["client"], row["pid"]) for row in undisturbed.rows("updates")}

    assert len(pairs) == len({pid for _, pid in pairs}) == 8


@pytest.mark.parametrize(
    "how", ["clients.processes=3", "clients={processes: 2, start_method: spawn}"]
)
def test_the_model_is_the_same_on_fewer_processes(site, undisturbed, how):
    assert site.run(*SMALL, how, fresh="spawn" in how).model == undisturbed.model


def test_another_seed_gives_another_model(site, undisturbed):
    assert site.run(*SMALL, "seed=1", "clients.processes=2").model != undisturbed.model


def test_the_stored_experiment_repeats_the_run(site, undisturbed):
    assert site.run(undisturbed.path / "experiment.yaml").model == undisturbed.model


def test_more_rounds_continue_a_finished_run(site, undisturbed):
    site.run(*SMALL, "rounds=3", "clients.processes=2")
    longer = site.run("rounds=6", "--resume")

    assert longer.model == undisturbed.model
    assert [row["round"] for row in longer.rows("rounds")] == [1, 2, 3, 4, 5, 6]


def test_a_warm_start_carries_on_as_if_never_stopped(site, undisturbed):
    first = site.run(*SMALL, "rounds=3", "clients.processes=2", out="first")
    second = site.run(*SMALL, f"init={first}", "clients.processes=2")

    assert second.model == undisturbed.model
    assert [row["round"] for row in second.rows("rounds")] == [4, 5, 6]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_clients_wait_for_a_killed_server_and_nothing_changes(site, undisturbed, blow):
    server = site.server(*SMALL, "clients.processes=3")
    clients = site.clients(server, 3, "--wait", 200)
    server.until(lambda: server.out.rows("rounds", round=2))
    server.signal(blow)
    server.wait()
    assert not (server.out.path / "summary.json").exists()

    site.server("--resume", listen=server.address).succeeds()

    assert [client.wait() for client in clients] == [0, 0, 0]
    assert server.out.model == undisturbed.model
    assert [row["round"] for row in server.out.rows("rounds")] == [1, 2, 3, 4, 5, 6]
    assert len(server.out.rows("updates")) == 6 * 5
