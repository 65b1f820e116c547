"""compose.yaml on a real Docker engine, with the image that build-image makes."""

import json
import os
import secrets
import urllib.request

import pytest
from processes import Folder, until

pytestmark = pytest.mark.docker

OWNER = (4321, 8765) if os.getuid() == 0 else (os.getuid(), os.getgid())
FREE_PORTS = {"FEDSIEGE_METRICS_PORT": "0", "FEDSIEGE_PROMETHEUS_PORT": "0"}


class Project:
    """compose.yaml under a name of its own, with `folder` in place of the checkout."""

    def __init__(self, docker, repository, folder):
        self.docker, self.folder, self.name = docker, folder, f"fedsiege-{secrets.token_hex(4)}"
        self.files = [repository / "compose.yaml"]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("FEDSIEGE_")}
        self.env |= {**FREE_PORTS, "FEDSIEGE_FOLDER": str(folder)}

    def compose(self, *words, check=True):
        files = [f"--file={file}" for file in self.files]
        return self.docker("compose", "-p", self.name, *files, *words, env=self.env, check=check)

    def containers(self, service=None):
        ids = self.compose("ps", "--all", "--quiet", *filter(None, [service])).split()
        return json.loads(self.docker("inspect", *ids))

    def runs(self):
        return [Folder(path.parent) for path in sorted(self.folder.glob("runs/*/events.jsonl"))]


@pytest.fixture
def project(docker, repository, tmp_path):
    folder = tmp_path / "checkout"
    folder.mkdir(0o700)
    os.chown(folder, *OWNER)
    project = Project(docker, repository, folder)
    yield project
    print(project.compose("logs", "--tail=30", check=False))
    project.compose("--profile=monitoring", "down", "--timeout=0", "--volumes")


def test_up_runs_an_attacked_experiment_of_the_size_asked_for_and_exits(project):
    (project.folder / "mine.yaml").write_text("rounds: 3\nattack: {fraction: 0.1, start: 2}\n")
    project.env["FEDSIEGE_EXPERIMENT"] = "mine.yaml"
    project.env["FEDSIEGE_OVERRIDES"] = "clients.settle=1"  # enrolment never closes below two

    project.compose("up", "--scale", "client=2")

    (run,), containers, output = project.runs(), project.containers(), project.compose("logs")
    assert [container["State"]["ExitCode"] for container in containers] == [0, 0, 0]
    volume = f"--volume={project.name}_token:/token"
    cat = "--rm", "--user=0", "--entrypoint=cat", volume, "fedsiege:local", "/token/token"
    token = project.docker("run", *cat).strip()
    assert "2 clients joined" in output and len(token) == 40 and token not in output
    assert sorted(row["malicious"] for row in run.rows("updates", round=3)) == [False, True]
    assert len(run.rows("updates", outcome="accepted")) == 2 * 3
    assert run.summary["asr"] is not None and (run.path / "report.html").exists()
    assert {(p.stat().st_uid, p.stat().st_gid) for p in project.folder.glob("runs/**/*")} == {OWNER}


def test_every_published_port_is_on_loopback_and_the_gpu_goes_to_the_server(project, repository):
    project.files.append(repository / "compose.gpu.yaml")

    config = project.compose("--profile=monitoring", "config", "--format=json")

    services = json.loads(config)["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 3
    assert [name for name, service in services.items() if "gpu" in str(service.get("deploy"))] == [
        "server"
    ]
    assert services["server"]["build"]["args"]["TORCH"] == "cuda"


def test_the_gpu_file_insists_on_the_gpu_and_takes_a_build_of_torch(project, repository):
    def server():
        return json.loads(project.compose("config", "--format=json"))["services"]["server"]

    project.env |= {"FEDSIEGE_TORCH": "cu126", "FEDSIEGE_OVERRIDES": "rounds=3"}
    usual = server()["environment"]["FEDSIEGE_OVERRIDES"]
    project.files.append(repository / "compose.gpu.yaml")

    assert server()["environment"]["FEDSIEGE_OVERRIDES"] == f"device=cuda {usual}"
    assert (server()["image"], server()["build"]["args"]["TORCH"]) == ("fedsiege:cu126", "cu126")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_mistake_in_the_experiment_starts_no_client(project):
    project.env["FEDSIEGE_OVERRIDES"] = "defense=krumm"

    project.compose("up", "--scale", "client=2", check=False)

    assert "krumm" in project.compose("logs", "server")
    assert {client["State"]["Status"] for client in project.containers("client")} == {"created"}
    assert project.containers("server")[0]["State"]["ExitCode"] == 2 and not project.runs()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_second_up_starts_a_new_run_even_if_the_first_was_interrupted(project):
    project.env |= {"FEDSIEGE_OVERRIDES": "rounds=100000", "FEDSIEGE_TOKEN": "a-given-one"}
    project.compose("up", "--detach", "--scale", "client=3")
    until(lambda: project.runs() and project.runs()[0].rows("rounds"), "a round", 600)
    project.compose("stop")

    project.compose("up", "--detach", "--scale", "client=2")

    until(lambda: project.runs()[1:] and project.runs()[1].rows("rounds"), "another run", 600)
    assert [len(run.rows("updates", round=1)) for run in project.runs()] == [3, 2]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_run_outlives_a_kill_a_pause_a_cut_network_and_a_server_restart(project, docker):
    project.env["FEDSIEGE_OVERRIDES"] = "rounds=40 report=false"
    project.compose("up", "--detach", "--scale", "client=4")
    until(lambda: project.runs() and project.runs()[0].rows("rounds"), "a round", 600)
    (run,), network = project.runs(), f"{project.name}_federation"
    places = {row["name"]: row["worker"] for row in run.rows("events", event="joined")}
    killed, paused, cut, _ = places  # a client's name is its container's id

    def happened(event, name):
        until(lambda: run.rows("events", event=event, name=name), f"{name} {event}")

    docker("pause", paused)
    docker("network", "disconnect", network, cut)
    docker("kill", killed)
    happened("lost", killed)
    docker("start", killed)
    happened("lost", paused)
    happened("lost", cut)
    docker("unpause", paused)
    docker("network", "connect", network, cut)
    for name in killed, paused, cut:
        happened("rejoined", name)
    (server,) = project.containers("server")
    docker("restart", server["Id"])

    assert docker("wait", server["Id"], *places).split() == ["0"] * 5
    assert len(project.runs()) == 1 and len(run.rows("events", event="resumed")) == 1
    assert [row["round"] for row in run.rows("rounds")] == list(range(1, 41))
    assert {row["name"] for row in run.rows("events", event="lost")} == {killed, paused, cut}
    for row in run.rows("events", event="rejoined"):
        assert row["worker"] == places[row["name"]]
    lost = {row["client"] for row in run.rows("updates", outcome="lost")}
    # One that answered just before its fault, and came back within the round, misses nothing.
    assert lost and lost <= {places[name] for name in (killed, paused, cut)}
    assert len(run.rows("updates", round=40, outcome="accepted")) == 4


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_monitoring_profile_scrapes_the_server(project, tool, tmp_path):
    # No image is pulled: the machine's own Prometheus takes the official image's place.
    program, stand_in = os.path.realpath(tool("prometheus")), tmp_path / "stand-in.yaml"
    service = {
        "image": "fedsiege:local",
        "entrypoint": ["/prometheus", "--config.file=/etc/prometheus/prometheus.yml"],
        "command": ["--storage.tsdb.path=/tmp/data"],
        "volumes": [f"{program}:/prometheus:ro"],
    }
    stand_in.write_text(json.dumps({"services": {"prometheus": service}}))
    project.files.append(stand_in)

    project.compose("--profile=monitoring", "up", "--detach", "server", "prometheus")

    address = project.compose("--profile=monitoring", "port", "prometheus", "9090").strip()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scraped():
        try:
            reply = direct.open(f"http://{address}/api/v1/query?query=fedsiege_clients_connected")
        except OSError:
            return []
        return json.load(reply)["data"]["result"]

    assert until(scraped, "a scrape")[0]["metric"]["instance"] == "server:9464"
