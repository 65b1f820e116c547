"""examples/sweep.slurm under a one-node Slurm. Needs Debian's slurmctld, slurmd and slurm-client.

The node claims more cores and memory than it may have. Its one GPU is only a name.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from audits import SMALL
from namespaces import Namespace
from processes import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/socket
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MessageTimeout=60
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32768 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""
DAEMONS = """
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo sees no IPv4
munged --foreground --force --key-file=munge.key --socket=socket --pid-file=pid --seed-file=seed &
until [ -S socket ]; do sleep 1; done
slurmctld -D & slurmd -D
"""
SWEEP = (*SMALL, "--grid", "seed=0,1,2,3", "--no-controls")


@pytest.fixture(scope="module")
def sbatch(module_site, repository):
    """Submits the script, waits for it, and gives its exit status and its tasks' output."""
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs Debian's slurmctld, slurmd and slurm-client")
    folder, host = module_site.folder, socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/full Flags=nvidia_gpu_env\n")
    (folder / "munge.key").write_bytes(secrets.token_bytes(64))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def run(*words):
        command = network.command(*words)
        return subprocess.run(command, cwd=folder, env=env, check=False, capture_output=True)

    def submit(options, *words):
        script = repository / "examples/sweep.slurm"
        done = run("sbatch", "--wait", "--parsable", *options.split(), script, *words)
        assert done.stdout, done.stderr
        logs = sorted(folder.glob(f"slurm-{int(done.stdout)}_*.out"))
        return done.returncode, [log.read_text() for log in logs]

    with Namespace(folder) as network:
        network.host("bash", "-c", DAEMONS, env=env)
        until(lambda: b"idle" in run("sinfo").stdout, "an idle node")
        yield submit


def models(folder):
    return {path.parent.name: path.read_bytes() for path in folder.glob("**/model.safetensors")}


def test_an_array_equals_the_local_sweep(sbatch, module_site):
    status, logs = sbatch("--array=0-1 --gpus=0", *SWEEP, "--out", "array")
    module_site.start("sweep", *SWEEP, "--out", "local").succeeds()

    assert status == 0 and ["has 2 distinct runs" in log for log in logs] == [True, True], logs
    assert len(models(module_site.folder / "array")) == 4
    assert models(module_site.folder / "array") == models(module_site.folder / "local")


def test_a_task_gets_a_gpu_and_does_not_fall_back_to_the_cpu(sbatch):
    status, (log,) = sbatch("--array=0", *SWEEP, "--out", "gpu")

    assert status == 2 and "--gpus names 1, and torch can use 0" in log


def test_a_run_that_exceeds_the_jobs_memory_is_refused(sbatch):
    large = "task.model={name: ballast, parameters: 50000000}"

    status, (log,) = sbatch("--array=0 --gpus=0 --mem=1500M", *SWEEP, large, "--out", "large")

    assert status == 2 and "the server needs 2.0 GB" in log
