"""The chart on a real control plane and kubelet. Needs root, and `build-image cluster`."""

import hashlib
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from kubernetes_parts import Cluster
from namespaces import Namespace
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
    tool("dnsmasq")
    programs, folder = Path(tool("kubelet")).parent, tmp_path_factory.mktemp("cluster")
    env = {"PATH": f"{programs}:{os.environ['PATH']}", "KUBECONFIG": str(folder / "kubeconfig")}
    scripts, images = repository / "tests/deploy", folder / "images.tar"
    docker("save", "--output", images, "fedsiege:local", "fedsiege-pause:1")
    with Namespace(folder) as network:
        cluster = Cluster(network, folder, env, repository / "deploy/chart")
        network.host(scripts / "control-plane", *authority.issue("cluster"), env=env)
        until(lambda: cluster.run("kubectl get serviceaccount default", check=False), "its API")
        network.host(scripts / "node", images, env=env)
        cluster.until(lambda: " Ready " in cluster.run("kubectl get nodes"), "node")
        cluster.run("kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
        yield cluster
        cluster.run("kubectl delete jobs --all")
        cluster.run("kubectl delete pods --field-selector spec.nodeName=node")
    subprocess.run(["rm", "-rf", "--one-file-system", images, folder / "containerd"], check=True)


def logs(cluster, pod):
    return cluster.run(f"kubectl logs {pod['metadata']['name']}")


def test_the_defaults_finish_a_run_whose_server_is_deleted_half_way(cluster, docker):
    run = Folder(cluster.install("demo") / "runs/demo")

    cluster.until(lambda: len(run.rows("rounds")) >= 20, "round 20")
    (server,) = cluster.pods("demo", "server")
    cluster.run(f"kubectl delete pod {server['metadata']['name']}")
    verdicts = [cluster.until(lambda: cluster.verdict(job), job) for job in JOBS]  # noqa: B023

    assert verdicts == [{"Complete"}] * 2 and len(run.rows("events", event="resumed")) == 1
    assert "failed" not in cluster.get("job demo-server")["status"]
    assert [row["round"] for row in run.rows("rounds")] == list(range(1, 51))
    assert len(run.rows("updates", outcome="accepted")) == 50 * 20
    assert "--tls-key=/secrets/tls.key" in server["spec"]["containers"][0]["args"]
    script = "fedsiege run engine=simulated --out run >&2 && sha256sum run/model.safetensors"
    undisturbed = docker(
        "run", "--rm", "--network=none", "--entrypoint=sh", "fedsiege:local", "-c", script
    )
    assert undisturbed.split()[0] == hashlib.sha256(run.model).hexdigest()

    token = cluster.get("secret demo-token")["data"]["token"]
    cluster.run(f"helm upgrade demo {cluster.chart} --reuse-values --set reader=true")
    cluster.run("kubectl wait --for=condition=Ready --timeout=5m pod/demo-reader")
    cluster.run("kubectl cp demo-reader:runs/demo copy")
    assert Folder(cluster.folder / "copy").model == run.model
    assert cluster.get("secret demo-token")["data"]["token"] == token
    cluster.run("helm uninstall demo")
    assert cluster.get("pvc demo-runs")["status"]["phase"] == "Bound"


def test_a_sweep_with_a_plugin_is_shared_between_its_pods(cluster):
    sweep = "base: quickstart\ngrid: {seed: [0, 1]}\ncontrols: false\n"
    cluster.create("ConfigMap", "plugins", data={"mine.py": PLUGIN})
    plugins = {"volume": {"configMap": {"name": "plugins"}}, "files": ["mine.py"]}
    small = ["rounds=2", "attack.start=1", "clients.per_round=4", "defense=mine"]

    volume = cluster.install(
        "grid", sweep={"file": sweep, "shards": 2}, overrides=small, plugins=plugins
    )

    assert cluster.until(lambda: cluster.verdict("grid-sweep"), "end") == {"Complete"}
    assert len(list(volume.glob("runs/grid/cells/*/summary.json"))) == 2
    assert ["has 1 distinct runs" in logs(cluster, pod) for pod in cluster.pods("grid")] == [
        True
    ] * 2


def test_the_namespace_refuses_a_pod_that_is_not_restricted(cluster):
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        cluster.run("kubectl run plain --image=fedsiege:local")


def test_gpu_pods_are_admitted_and_spread_over_gpu_nodes(cluster):
    """These nodes are only objects, so their pods are bound and do not run."""
    room = {"cpu": "32", "memory": "128Gi", "pods": "100", GPU: "4"}
    for name in "gpu-0", "gpu-1", "gpu-2":
        cluster.create(
            "Node",
            name,
            {"kubernetes.io/hostname": name},
            spec={"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]},
            status={"capacity": room, "allocatable": room},
        )

    cluster.install("gpus", None, server={"gpus": 1}, clients={"gpus": 1, "pods": 8})

    def nodes():
        bound = [p["spec"]["nodeName"] for p in cluster.pods("gpus") if "nodeName" in p["spec"]]
        return len(bound) == 9 and Counter(bound)

    assert cluster.until(nodes, "nine bound pods") == {"gpu-0": 3, "gpu-1": 3, "gpu-2": 3}

    # Three GPUs are left, so two of these five pods must wait.
    cluster.install("more", None, server={"gpus": 1}, clients={"gpus": 1, "pods": 4})

    def waiting():
        return sum(f"Insufficient {GPU}" in str(p["status"]) for p in cluster.pods("more")) == 2

    cluster.until(waiting, "two pods without a GPU")
