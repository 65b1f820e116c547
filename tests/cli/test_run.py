"""`fedsiege run`, `server` and `client` as a user meets them."""

import json
import signal
import socket
import urllib.request

import pytest
import safetensors.torch
import torch
from grpc_health.v1 import health_pb2, health_pb2_grpc
from processes import until
from prometheus_client.parser import text_string_to_metric_families
from raw_client import channel_to

import fedsiege
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.run.parts import build_parts

SMALL = ("clients={population: 3, per_round: 3}", "attack.start=1", "training.epochs=1")
ENDLESS = (*SMALL, "rounds=100000", "report=false")


@pytest.fixture
def held_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def quickstart(module_site):
    command = module_site.start("run").succeeds(600)
    command.out = module_site.out(next((module_site.folder / "runs").iterdir()))
    return command


def test_quickstart_learns_and_is_backdoored_on_forty_processes(quickstart):
    summary = quickstart.out.summary

    assert summary["accuracy"] >= 0.9 and summary["asr"] >= 0.6
    assert quickstart.out.rows("rounds", round=20)[0]["asr"] <= 0.1
    assert len({row["pid"] for row in quickstart.out.rows("updates")}) == 40
    assert summary["tpr"] is summary["mse"] is summary["asr_post"] is None
    assert not quickstart.family()


def test_the_output_is_plain_lines_and_names_the_report(quickstart):
    assert "round 30/50  accuracy" in quickstart.output and "\x1b" not in quickstart.output
    assert f"{quickstart.out.path.name}/report.html" in quickstart.output.splitlines()[-1]


def test_the_saved_model_loads_and_scores_what_the_summary_says(quickstart):
    parts = build_parts(load_experiment(quickstart.out.path))
    module = parts.task.build_model()
    module.load_state_dict(safetensors.torch.load(quickstart.out.model))
    inputs, targets = parts.task.raw(parts.data.test)

    correct = (module(parts.task.normalise(inputs)).argmax(1) == targets).sum().item()
    assert correct / 360 == pytest.approx(quickstart.out.summary["accuracy"])


def test_a_run_is_never_overwritten_or_resumed_as_another(module_site, quickstart):
    out, before = quickstart.out, quickstart.out.model

    assert "holds a run already" in module_site.start("run", "--out", out).refuses()
    for change in ("defense=median", "seed=1", "rounds=49"):
        message = module_site.start("run", change, "--out", out, "--resume").refuses()
        assert "cannot resume" in message and change.partition("=")[0] in message
    assert (
        "finished already" in module_site.start("run", "--out", out, "--resume").succeeds().output
    )
    assert out.model == before


@pytest.mark.parametrize(
    ("blow", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_no_process_is_left_behind(site, blow, status):
    run = site.start("run", *ENDLESS, "checkpoint_every=1000", "--out", "run")
    run.until(lambda: site.out().rows("rounds", round=2))
    family = run.family()
    family[-1].suspend()
    run.signal(blow)

    assert len(family) == 5 and run.wait() == status
    until(lambda: not run.family(), "the workers' end", 60)
    assert "Traceback" not in run.output, run.output
    assert (site.out().path / "checkpoint/manifest.json").exists() == (blow != signal.SIGKILL)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run quickstrat", "Did you mean 'quickstart'"),
        ("run defense=krun", "Did you mean 'krum'"),
        ("run defense=bulyan clients.per_round=2", "needs"),
        ("run init=nowhere", "does not exist"),
        ("run --listen 50051", "HOST:PORT"),
        ("client --data nowhere", "does not exist"),
        ("list krun", "krum"),
        *[("run device=cuda", "no CUDA device")] * (not torch.cuda.is_available()),
        *[("run clients.device=cuda", "no CUDA device")] * (not torch.cuda.is_available()),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(site, words, message):
    command = site.start(*words.split())

    assert message in command.refuses()
    assert not list(site.folder.glob("runs/*")) and not command.family()


def test_an_unreachable_server_is_named(site, held_port):
    message = site.start("client", "--server", held_port, "--wait", 1).refuses()

    assert f"no server answered at {held_port}" in message


def test_the_wait_for_clients_ends_and_says_who_is_missing(site, scripted):
    server = site.server(*SMALL, "clients.population=6", "clients.join_timeout=3")
    scripted(server, None, first=2)

    assert "not connected: 0-1, 3-5" in server.refuses(1)


def test_two_servers_share_neither_a_port_nor_a_directory(site):
    first = site.server(*SMALL)

    assert "in use" in site.start("server", "--listen", first.address).refuses()
    assert "--metrics" in site.start("run", "--metrics", first.metrics).refuses()
    assert "another server" in site.start("run", "--out", first.out, "--resume").refuses()
    assert first.poll() is None and (first.out.path / "manifest.json").exists()


def test_a_proxy_in_the_environment_is_not_used(site, held_port):
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "grpc_proxy"), f"http://{held_port}")
    run = site.run(*SMALL, "rounds=1", env={**proxies, "no_proxy": "", "NO_PROXY": ""})

    assert run.summary["outcomes"]["accepted"] == 3


def test_auto_takes_the_number_that_joined(site):
    server = site.server(*SMALL, "clients={population: auto, per_round: 9, settle: 4}", "rounds=1")
    clients = site.client(server, "--processes", 4)

    assert "4 clients joined" in server.succeeds().output and clients.wait() == 0
    assert [row["client"] for row in server.out.rows("updates")] == [0, 1, 2, 3]


def test_metrics_and_health_are_served_during_a_run(site):
    server = site.server(*ENDLESS)
    site.client(server, "--processes", 3)
    server.until(lambda: server.out.rows("rounds", round=3))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = direct.open(f"http://{server.metrics}/metrics").read().decode()
    values = {
        (sample.name.removeprefix("fedsiege_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }

    assert values["clients_connected",] == 3 and values["round",] >= 2
    assert values["invitations_total", "accepted"] >= 6 and values["invitations_total", "lost"] == 0
    assert values["update_latency_seconds_count",] >= 6 and values["defense_seconds_count",] >= 2
    assert values["bytes_total", "sent"] > 0 and values["bytes_total", "received"] > 0
    assert 0 <= values["model_metric", "accuracy"] <= 1
    with channel_to(server.address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60)
    assert health.status == health.SERVING


def test_python_gets_frames_and_exceptions(tmp_path):
    settings = {"rounds": 2, "clients": {"population": 2}, "report": False}
    result = fedsiege.run("quickstart", settings, out=tmp_path / "run", quiet=True)

    assert result.summary["rounds"] == 2 and result.rounds["round"].tolist() == [1, 2]
    assert result.updates["outcome"].tolist() == ["accepted"] * 4
    with pytest.raises(fedsiege.InputError, match="holds a run already"):
        fedsiege.run(out=tmp_path / "run", quiet=True)


def test_list_gives_every_kind(site):
    names = json.loads(site.start("list", "--json").succeeds().output)

    assert names.keys() >= {"datasets", "models", "triggers", "strategies", "timings", "presets"}
    assert "krum" in names["defenses"] and "quickstart" in names["presets"]


def imported_by(site, *words):
    log = site.start(*words, fresh=True, env={"PYTHONVERBOSE": "1"}).succeeds().output
    return {line.split("'")[1] for line in log.splitlines() if line.startswith("import '")}


def test_help_imports_nothing_heavy(site):
    assert not imported_by(site, "--help") & {"torch", "grpc", "numpy", "pandas"}


def test_a_worker_stays_lean(site):
    server = site.server(*SMALL, "rounds=1", "clients.processes=1", "training.optimizer=adam")
    modules = imported_by(site, "client", "--server", server.address)

    assert "torch" in modules
    assert not modules & {"torch._dynamo", "pandas", "sklearn", "torchvision", "matplotlib"}
    assert "fedsiege.server" not in modules
