"""What works where `fcntl`, `resource` and `fork` are missing. It has not met a real Windows."""

import shutil
import subprocess
import sys

PROGRAM = """
import os, platform, signal, sys

import filelock, pandas, psutil, torch  # they tell the system by more than is pretended here

sys.modules.update(fcntl=None, resource=None)
del os.fork, os.getuid, os.killpg, signal.SIGKILL, signal.SIGHUP
platform.system = lambda: "Windows"

import fedsiege
from fedsiege.cli.main import main

print(fedsiege.load("run").rounds["round"].tolist())
pipeline = fedsiege.Pipeline("median")
replies = {client: {"w": torch.tensor([value])} for client, value in enumerate([1.0, 2.0, 9.0])}
print(pipeline.step({"w": torch.zeros(1)}, replies).model["w"].tolist())
pipeline.save("state")
try:
    fedsiege.run()
except fedsiege.InputError as error:
    print("WSL" in str(error))
sys.argv = ["fedsiege", "run"]
main()
"""


def test_the_library_works_and_a_run_names_wsl(repository, tmp_path):
    shutil.copytree(repository / "tests/fixtures/run-format-1", tmp_path / "run")

    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False
    )

    assert done.stdout.splitlines() == ["[1, 2, 3]", "[2.0]", "True"], done.stderr
    assert done.returncode == 2 and done.stderr.startswith("error: `fedsiege run` needs Linux")
