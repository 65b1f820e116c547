"""The chart on a real API server, Job controller and scheduler. Needs `build-image cluster`.

No kubelet runs. Pods on the GPU nodes are only bound, and the others run as Docker containers.
"""

import base64
import os
import secrets
from collections import Counter
from pathlib import Path

import pytest
from kubernetes_parts import Cluster, Node
from processes import Folder, until

pytestmark = [pytest.mark.docker, pytest.mark.slow, pytest.mark.timeout(3600)]

GPU = "nvidia.com/gpu"
JOBS = "demo-server", "demo-clients"
PLUGIN = '''
from fedsiege.defenses.aggregators.median import Median
from fedsiege.plugins import defense


@defense("mine")
class Mine(Median):
    """The median under another name."""
'''


@pytest.fixture(scope="module")
def cluster(docker, tool, repository, authority, tmp_path_factory):
    programs, folder = Path(tool("kube-apiserver")).parent, tmp_path_factory.mktemp("cluster")
    certificate, key = authority.issue("cluster")
    mounts = {
        programs.parent: programs.parent,
        certificate: "/tls.crt",
        key: "/tls.key",
        repository / "deploy/chart": "/chart",
        repository / "tests/deploy/control-plane": "/start",
    }
    container = docker(
        *("create", "--network=none", "--cap-drop=ALL", "--memory=2g", "--entrypoint=/start"),
        *(f"--volume={source}:{target}:ro" for source, target in mounts.items()),
        f"--volume={folder}:/work",
        f"--user={os.getuid()}",
        f"--env=PATH={programs}:/usr/bin",
        "--env=KUBECONFIG=/work/kubeconfig",
        *("fedsiege:local", "/tls.crt", "/tls.key"),
    ).strip()
    try:
        docker("start", container)
        cluster = Cluster(docker, container)
        account = "kubectl get serviceaccount default"
        cluster.until(lambda: cluster.run(account, check=False), "controller manager", 400)
        cluster.run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
        yield cluster
    finally:
        docker("rm", "--force", container)


@pytest.fixture(scope="module")
def node(cluster, docker, tmp_path_factory):
    name = f"fedsiege-{secrets.token_hex(4)}"
    with Node(cluster, docker, name, tmp_path_factory.mktemp("node")) as node:
        yield node


def test_the_namespace_refuses_a_pod_that_is_not_restricted(cluster):
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        cluster.run("kubectl run plain --image=fedsiege:local")


def test_gpu_pods_are_admitted_and_spread_over_gpu_nodes(cluster):
    room = {"cpu": "32", "memory": "128Gi", "pods": "100", GPU: "4"}
    for name in "gpu-0", "gpu-1", "gpu-2":
        cluster.create(
            "Node",
            name,
            {"kubernetes.io/hostname": name},
            spec={"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]},
            status={"capacity": room, "allocatable": room},
        )

    cluster.install("gpus", server={"gpus": 1}, clients={"gpus": 1, "pods": 8})

    def nodes():
        bound = [p["spec"]["nodeName"] for p in cluster.pods("gpus") if "nodeName" in p["spec"]]
        return len(bound) == 9 and Counter(bound)

    assert cluster.until(nodes, "nine bound pods") == {"gpu-0": 3, "gpu-1": 3, "gpu-2": 3}

    # Three GPUs are left, so two of these five pods must wait.
    cluster.install("more", server={"gpus": 1}, clients={"gpus": 1, "pods": 4})

    def waiting():
        return sum(f"Insufficient {GPU}" in str(p["status"]) for p in cluster.pods("more")) == 2

    cluster.until(waiting, "two pods without a GPU")


def test_a_secured_run_outlives_evictions_and_leaves_its_results(cluster, node, docker, authority):
    for name in "demo-server", "demo-client":
        files = zip(("tls.crt", "tls.key"), authority.issue(name), strict=True)
        texts = {key: path.read_text() for key, path in (*files, ("ca.crt", authority.file))}
        cluster.create("Secret", name, stringData=texts)
    cluster.create("ConfigMap", "plugins", data={"mine.py": PLUGIN})
    cluster.install(
        "demo",
        experiment="rounds: 150\ntask: {model: mlp}\nclients: {per_round: 4}\nattack: {start: 5}\n",
        overrides=["defense=mine"],
        plugins={"volume": {"configMap": {"name": "plugins"}}, "files": ["mine.py"]},
        tls={"serverSecret": "demo-server", "clientSecret": "demo-client"},
        clients={"pods": 2, "processes": 2},
    )
    run = Folder(node.folder / "demo-runs/runs/demo")

    node.until(lambda: {p["status"]["phase"] for p in cluster.pods("demo")} == {"Running"}, "start")
    (server,), client = cluster.pods("demo", "server"), cluster.pods("demo", "clients")[0]
    until(lambda: run.rows("rounds"), "a round", 900)
    docker("pause", node.container(client))  # holds the round, so the run cannot end too soon
    cluster.evict(server)
    cluster.evict(client)
    verdicts = [node.until(lambda: cluster.verdict(job), job) for job in JOBS]  # noqa: B023

    assert verdicts == [{"Complete"}] * 2 and len(node.probed) == 2
    assert "failed" not in cluster.get("job demo-server")["status"]
    assert "stopped by SIGTERM" in node.logs(node.container(server))
    assert [row["round"] for row in run.rows("rounds")] == list(range(1, 151))
    assert len(run.rows("events", event="resumed")) == 1
    assert {row["worker"] for row in run.rows("events", event="joined")} == {0, 1, 2, 3}

    token = cluster.get("secret demo-token")["data"]["token"]
    cluster.run("helm upgrade demo /chart --reuse-values --set reader=true")
    node.until(lambda: cluster.get("pod demo-reader")["status"]["phase"] == "Running", "reader")
    # `kubectl cp` has the kubelet run this.
    reader = node.container(cluster.get("pod demo-reader"))
    docker("exec", reader, "tar", "cvf", "/dev/zero", "runs/demo", "runs/demo/report.html")
    assert cluster.get("secret demo-token")["data"]["token"] == token
    assert base64.b64decode(token).decode() not in str(cluster.pods("demo"))
    cluster.run("helm uninstall demo")
    assert cluster.get("pvc demo-runs")["status"]["phase"] == "Bound"


def test_a_sweep_is_shared_between_its_pods(cluster, node):
    sweep = "base: quickstart\ngrid: {seed: [0, 1]}\n"
    small = ["rounds=2", "attack.start=1", "clients.per_round=2", "clients.processes=1"]

    cluster.install("grid", sweep={"file": sweep, "shards": 2}, overrides=small)

    assert node.until(lambda: cluster.verdict("grid-sweep"), "end") == {"Complete"}
    assert len(list(node.folder.glob("grid-runs/runs/grid/cells/**/summary.json"))) == 2
    for pod in cluster.pods("grid"):
        assert "has 1 distinct runs" in node.logs(node.container(pod))
