import os
from pathlib import Path

import pytest
import torch
from processes import Site

from fedsiege.core import process

SHARED = Path(__file__).resolve().parents[2] / "shared"

torch.set_num_threads(1)
process.tune()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference vectors and real data samples beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the reference vectors and data samples in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FEDSIEGE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def site(tmp_path):
    """Runs `fedsiege` commands as real processes: see tests/support/processes.py."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def scripted():
    """Starts a raw-protocol client for each script, with ids counted from `first`."""
    from raw_client import RawClient

    clients = []

    def start(server, *scripts, first=0):
        new = [RawClient(server.address, first + i, script) for i, script in enumerate(scripts)]
        clients.extend(new)
        return [client.start() for client in new]

    yield start
    for client in clients:
        client.close()
