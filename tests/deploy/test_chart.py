"""What the Helm chart renders. test_cluster.py applies it."""

import base64
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import typer.main
from raw_client import status_of
from ruamel.yaml import YAML

from fedsiege.cli.main import app
from fedsiege.lab.config.loading import load_experiment
from fedsiege.proto.address import Address
from fedsiege.proto.channels import bind
from fedsiege.proto.security import Security

NO_PROXY = ("grpc.enable_http_proxy", 0)
GPU = "nvidia.com/gpu"
TLS = {"tls": {"serverSecret": "server-tls", "clientSecret": "client-tls"}}
SWEEP = {"sweep": {"file": "a sweep", "shards": 3}}


@pytest.fixture
def helm(tool, repository):
    def template(values):
        command = [tool("helm"), "template", "demo", repository / "deploy/chart", "--values=-"]
        return subprocess.run(
            command, check=False, input=json.dumps(values), capture_output=True, text=True
        )

    return template


@pytest.fixture
def render(helm):
    def objects(**values):
        done = helm(values)
        assert done.returncode == 0, done.stderr
        found = filter(None, YAML(typ="safe").load_all(done.stdout))
        return {f"{one['kind']}/{one['metadata']['name']}": one for one in found}

    return objects


def pod(objects, role):
    return objects[f"Job/demo-{role}"]["spec"]["template"]["spec"]


def container(objects, role):
    return pod(objects, role)["containers"][0]


def parsed(objects, role):
    """The arguments of the role's pod number 2, as the real command line reads them."""
    name, *words = (
        word.replace("$(JOB_COMPLETION_INDEX)", "2") for word in container(objects, role)["args"]
    )
    return typer.main.get_command(app).commands[name].make_context(name, words).params


def test_helm_finds_nothing_to_lint(tool, repository):
    subprocess.run([tool("helm"), "lint", "--strict", repository / "deploy/chart"], check=True)


def test_the_server_waits_for_as_many_processes_as_the_pods_hold(render):
    objects = render(clients={"pods": 3, "processes": 7}, overrides=["defense=[nnm, median]"])

    source, *overrides = parsed(objects, "server")["words"]
    experiment, clients = load_experiment(source, overrides), parsed(objects, "clients")

    assert experiment.processes == 21 and len(experiment.defense) == 2
    assert (clients["id"], clients["processes"]) == (2, 7)
    assert objects["Job/demo-clients"]["spec"]["completions"] == 3


def test_each_sweep_pod_takes_one_shard_and_no_server_starts(render):
    objects = render(**SWEEP, overrides=["clients.processes=2"])

    assert list(parsed(objects, "sweep")["words"]) == ["/config/sweep.yaml", "clients.processes=2"]
    assert parsed(objects, "sweep")["shard"] == "2/3"
    assert [name for name in objects if name.startswith(("Job", "Service/"))] == ["Job/demo-sweep"]


def test_gpus_are_requested_tolerated_and_used(render):
    objects = render(server={"gpus": 1}, clients={"gpus": 2, "nodeSelector": {"pool": "a100"}})

    for role, count in ("server", 1), ("clients", 2):
        assert container(objects, role)["resources"]["limits"] == {GPU: count}
        assert [toleration["key"] for toleration in pod(objects, role)["tolerations"]] == [GPU]
    assert pod(objects, "clients")["nodeSelector"] == {"pool": "a100"}
    assert "device=cuda" in parsed(objects, "server")["words"]
    assert parsed(objects, "clients")["device"] == "cuda"
    assert GPU not in str(render())
    assert parsed(render(sweep={"name": "shipped", "gpus": 2}), "sweep")["gpus"] == "0,1"


@pytest.mark.parametrize("role", ["server", "clients"])
def test_every_secret_file_in_a_command_is_mounted(render, role):
    objects = render(**TLS)

    (volume,) = (one for one in pod(objects, role)["volumes"] if one["name"] == "secrets")
    secrets = [source["secret"] for source in volume["projected"]["sources"]]
    mounted = {f"/secrets/{item['path']}" for secret in secrets for item in secret["items"]}

    flags = parsed(objects, role)
    assert {str(flags[name]) for name in ("token_file", "tls_ca", "tls_cert", "tls_key")} == mounted


def test_a_client_pod_holds_no_server_key_no_experiment_and_no_records(render):
    objects = render(**TLS, experiment="seed: 1", data={"volume": {"emptyDir": {}}})

    volumes = {volume["name"]: volume for volume in pod(objects, "clients")["volumes"]}
    secrets = [source["secret"] for source in volumes["secrets"]["projected"]["sources"]]

    assert set(volumes) == {"secrets", "tmp"}
    assert [s["items"] for s in secrets if s["name"] == "server-tls"] == [
        [{"key": "ca.crt", "path": "ca.crt"}]
    ]


def test_each_release_makes_its_own_token_and_keeps_it_in_the_secret(render):
    first, second = render(), render()

    token = first.pop("Secret/demo-token")["data"]["token"]

    assert token != second["Secret/demo-token"]["data"]["token"]
    assert len(base64.b64decode(token)) == 40
    assert token not in str(first) and base64.b64decode(token).decode() not in str(first)
    assert "Secret/demo-token" not in render(token={"existingSecret": "mine"})


def test_tls_is_on_by_default_and_a_client_can_join_with_what_the_chart_makes(render, tmp_path):
    objects = render()
    for name, text in objects["Secret/demo-tls"]["data"].items():
        (tmp_path / name).write_bytes(base64.b64decode(text))
    flags = parsed(objects, "server"), parsed(objects, "clients")
    cert, key, ca = (
        tmp_path / Path(path).name
        for path in (flags[0]["tls_cert"], flags[0]["tls_key"], flags[1]["tls_ca"])
    )

    server = grpc.server(ThreadPoolExecutor(1))
    port = bind(server, Address("127.0.0.1", 0), Security(None, cert, key), "--listen").port
    server.start()
    name = ("grpc.ssl_target_name_override", Address.parse(flags[1]["server"], "").host)
    trust = grpc.ssl_channel_credentials(ca.read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{port}", trust, [name, NO_PROXY]) as channel:
        reached = status_of(lambda: channel.unary_unary("/no/method")(b"", 60))
    server.stop(None)

    assert reached == grpc.StatusCode.UNIMPLEMENTED
    assert Security(None, cert, key, ca).ssl_context()
    assert "tls.key" not in str(pod(objects, "clients"))
    assert "tls" not in str(render(tls={"enabled": False})) and "Secret/demo-tls" not in render(
        **TLS
    )


def test_an_experiment_file_arrives_unchanged(render):
    text = '# {{ "not a template" }} $(HOME) é\nrounds: 3\n'

    objects = render(experiment=text)

    assert objects["ConfigMap/demo-config"]["data"] == {"experiment.yaml": text}
    assert parsed(objects, "server")["words"][0] == "/config/experiment.yaml"


def test_plugins_reach_the_server_and_the_clients(render):
    objects = render(plugins={"volume": {"configMap": {"name": "mine"}}, "files": ["a.py", "b.py"]})

    for role in "server", "clients":
        variable = {"name": "FEDSIEGE_PLUGIN", "value": "/plugins/a.py:/plugins/b.py"}
        assert variable in container(objects, role)["env"]
        assert {"name": "plugins", "configMap": {"name": "mine"}} in pod(objects, role)["volumes"]


def test_the_service_monitor_finds_the_metrics_port(render):
    objects = render(serviceMonitor={"enabled": True})

    monitor, service = objects["ServiceMonitor/demo-server"]["spec"], objects["Service/demo-server"]
    (port,) = (p for p in service["spec"]["ports"] if p["name"] == monitor["endpoints"][0]["port"])

    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert parsed(objects, "server")["metrics"].endswith(f":{port['port']}")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"clients": {"replicas": 3}}, "replicas"),
        ({"clients": {"pods": 0}}, "pods"),
        ({"overrides": ["rounds"]}, "overrides"),
        ({"overrides": ["clients.processes=3"]}, "clients.pods times clients.processes"),
        ({"overrides": ["clients.population=auto"]}, "clients.population=20"),
        ({"tls": {"clientSecret": "a"}}, "needs tls.serverSecret"),
        ({"tls": {"serverSecret": "a", "enabled": False}}, "Remove one"),
        ({"plugins": {"files": ["a.py"]}}, "plugins.volume"),
        ({"sweep": {"file": "a", "name": "b"}}, "Keep one"),
    ],
)
def test_a_mistake_in_the_values_stops_the_install(helm, values, cause):
    done = helm(values)

    assert done.returncode != 0 and cause in done.stderr


def test_an_exclusive_sweep_adds_to_the_given_affinity(render):
    required, mine = "requiredDuringSchedulingIgnoredDuringExecution", {"topologyKey": "rack"}
    affinity = {"podAntiAffinity": {required: [mine]}}

    objects = render(sweep={"name": "shipped", "exclusive": True, "affinity": affinity})

    kept, added = pod(objects, "sweep")["affinity"]["podAntiAffinity"][required]
    assert kept == mine and added["topologyKey"] == "kubernetes.io/hostname"
    assert container(objects, "sweep")["args"][:2] == ["sweep", "shipped"]
