"""Sweeps and audits on a Ray cluster of two nodes."""

import os
import secrets
import signal
import subprocess
import sys
from functools import partial

import audits
import pytest
from namespaces import Namespace, enter
from processes import Folder, until

from fedsiege.core.errors import InputError
from fedsiege.studies.sweeps import ray_node
from fedsiege.studies.sweeps.locks import holding
from fedsiege.studies.sweeps.machine import Machine

ADDRESS = "127.0.0.1:6379"
SMALL = ("task.model={name: mlp, hidden: [8]}", "clients.per_round=4", "attack.start=2")
SWEEP = ("sweep", "quickstart", *SMALL, "rounds=4", "defense=gate", "--no-controls")
# `ray start` joins a second node only in the mode that looks for a route to the outside.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main

ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
main()
"""
GATE = """
import os, time
from pathlib import Path
from fedsiege.plugins import Defense, Verdict, defense
from gate_settings import KEPT

@defense("gate")
class Gate(Defense):
    def screen(self, updates, context):
        if context.round == 3 and os.environ.get("NODE") == "second" and Path("hang").exists():
            Path("hanging").touch()
            time.sleep(600)
        return Verdict.keep_lowest(updates.norms, KEPT)
"""


@pytest.mark.parametrize("address", ["", "head", "ray://head:10001", "head:65536", "local"])
def test_an_address_that_is_no_heads_is_refused(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        Machine.parse(None, None, None, address)


def test_a_node_must_have_the_same_code_data_directory_and_locks(tmp_path):
    lock, code = tmp_path / "logs" / "cluster.lock", ray_node.code_digest()

    def refused(why, *required):
        with pytest.raises(InputError, match=why):
            ray_node.check(ray_node.Requirements(*required))

    refused("other code", "0" * 64)
    refused("has no .*data.csv", code, None, [tmp_path / "data.csv"])
    refused("does not see this machine's /", code, lock)
    with holding(lock):
        ray_node.check(ray_node.Requirements(code, lock, [tmp_path]))
    lock.touch()
    refused("does not see this machine's locks", code, lock)


class Cluster:
    """Its nodes do not see the folder `private`."""

    def __init__(self, network, site):
        self._network, self._site = network, site
        self.private = site.folder / "private"
        self.private.mkdir()
        (self.private / "gate.py").write_text(GATE)
        (self.private / "gate_settings.py").write_text("KEPT = 3")
        # Even with statistics off, Ray would call home, and ask for a cloud's metadata unless it
        # finds this file.
        (site.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self._env = {
            "HOME": str(site.folder),
            "TMPDIR": str(site.folder),  # or a timed cell would wait for other tests' sweeps
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it looks for a route to the outside
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",
            "RAY_TMPDIR": f"/tmp/{network.name}",  # a socket's path must be short
        }
        self.node("head", "--head", "--include-dashboard=false", "--no-monitor")

    def node(self, name, *words):
        words = words or (f"--address={ADDRESS}",)
        words += (f"--node-ip-address=127.0.0.{1 if name == 'head' else 3}",)
        sizes = "--num-cpus=1", "--include-log-monitor=false", f"--object-store-memory={80 << 20}"
        env = os.environ | self._env | {"NODE": name}
        for _ in range(4):  # on a busy machine, Ray gives up on agents that take 15 s to start
            node = self._network.host(
                sys.executable,
                "-c",
                RAY,
                "start",
                "--block",
                *sizes,
                *words,
                env=env,
                empty=[self.private],
            )
            until(lambda: "runtime started" in node.log.read_text() or node.poll())  # noqa: B023
            if node.poll() is None:
                return node
        pytest.fail(node.log.read_text())

    def start(self, *words, address=ADDRESS):
        inside = partial(enter, self._network.name, audits.small_budget)
        words = *words, "--plugin", self.private / "gate.py"
        words += ("--cluster", address) if address else ()
        return self._site.start(*words, env=self._env, setup=inside)


@pytest.fixture(scope="module")
def cluster(module_site):
    pytest.importorskip("ray")
    with Namespace(module_site.folder) as network:
        yield Cluster(network, module_site)
    subprocess.run(["rm", "-rf", f"/tmp/{network.name}"], check=True)


def models(folder):
    return {path.parent.name: path.read_bytes() for path in folder.glob("**/model.safetensors")}


@pytest.mark.slow
def test_a_missing_cluster_and_a_directory_that_is_not_shared_are_refused(cluster):
    absent = cluster.start(*SWEEP, "--grid", "seed=0", address="127.0.0.1:6378")
    unshared = cluster.start(*SWEEP, "--grid", "seed=0", "--out", cluster.private / "out")

    assert "cannot join Ray at 127.0.0.1:6378" in absent.refuses()
    assert "does not see this machine's" in unshared.refuses()
    assert not (cluster.private / "out" / "cells").exists()


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_an_audit_that_loses_a_node_half_way_equals_the_local_one(cluster, module_site):
    folder, second = module_site.folder, cluster.node("second")
    words = "audit", *audits.SMALL, "rounds=3", "--defense=gate"
    cluster.start(*words, "--out", "audit-local", address=None).succeeds(1800)
    trials = len(list(folder.glob("audit-local/**/summary.json")))

    audit = cluster.start(*words, "--out", "audit-spread")
    finished = partial(folder.glob, "audit-spread/trials/*/*/summary.json")
    audit.until(lambda: len(list(finished())) > 0.4 * trials, "half of the trials", 1800)
    (folder / "hang").touch()
    audit.until((folder / "hanging").exists, "a trial on the second node")
    second.kill()
    print(f"killed after {len(list(finished()))} of {trials} runs")
    audit.succeeds(1800)

    for name in "audit.json", "search.jsonl":
        local, spread = (folder / f"audit-{how}" / name for how in ("local", "spread"))
        assert spread.read_text() == local.read_text()
    assert models(folder / "audit-spread") == models(folder / "audit-local")
    assert "Estimate for gate" in cluster.start(*words, "--dry-run").succeeds().output


@pytest.mark.slow
def test_a_timed_cell_has_real_processes_and_ctrl_c_ends_it(cluster, module_site):
    timed = *SWEEP, "clients.population=4", "admission.deadline=60", "--grid", "seed=0"
    cluster.start(*timed, "--out", "timed").succeeds()
    (run,) = map(Folder, module_site.folder.glob("timed/cells/*"))
    assert run.rows("events", event="started", workers=4)

    sweep = cluster.start(*timed, "rounds=100000", "--out", "stopped")
    logs = partial(module_site.folder.glob, "stopped/cells/*/rounds.jsonl")
    sweep.until(lambda: any(log.stat().st_size for log in logs()), "a round")
    sweep.signal(signal.SIGINT)

    assert sweep.wait() == 130 and "Traceback" not in sweep.output
    (lock,) = module_site.folder.glob("stopped/logs/cells-*.lock")
    with holding(lock):  # which its process holds for as long as it lives
        assert not list(module_site.folder.glob("stopped/cells/*/summary.json"))
