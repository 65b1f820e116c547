import os
from pathlib import Path

import pytest
import torch

SHARED = Path(__file__).resolve().parents[2] / "shared"

torch.set_num_threads(1)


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
