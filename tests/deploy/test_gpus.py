"""Choosing a device, and whole runs on the GPU, which is a pretend one where there is none."""

import json
import logging
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pretend_cuda
import pytest
import torch
from pretend_cuda import CPU, DEVICE

from fedsiege.core import devices
from fedsiege.core.devices import find_devices
from fedsiege.core.errors import InputError

ON_THE_GPU = None if torch.cuda.is_available() else pretend_cuda.install
SMALL = ("rounds=3", "clients={population: 5, per_round: 5, processes: 2, device: cuda}")
ATTACK = ("attack.start=1", "attack.fraction=0.4", "training.epochs=1")


@pytest.fixture
def gpu():
    with pretend_cuda.pretend_cuda() as gpu:
        yield gpu


@pytest.fixture
def said(caplog, monkeypatch):
    devices._say_once.cache_clear()
    monkeypatch.setattr(logging.getLogger("fedsiege"), "propagate", True)
    caplog.set_level(logging.INFO, "fedsiege")
    return caplog


@pytest.fixture
def too_old(gpu, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("CUDA error: no kernel image is available\nMore advice")

    monkeypatch.setattr(gpu, "put", fail)


def test_auto_says_once_which_gpu_it_chose(gpu, said):
    assert find_devices("auto", "device") == find_devices("auto", "device") == [DEVICE]
    assert said.messages == ["device=auto chose cuda:0, since torch can use the Pretend GPU"]


def test_auto_says_why_it_chose_the_cpu(said, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)

    assert find_devices("auto", "device") == [CPU]
    assert said.messages == ["device=auto chose cpu, since this build of torch has no CUDA"]


def test_auto_passes_over_a_gpu_that_runs_no_kernel_and_cuda_refuses_it(too_old, said):
    assert find_devices("auto", "device") == [CPU]
    assert "chose cpu" in said.text and "no kernel image" in said.text and "More" not in said.text
    with pytest.raises(InputError, match="device=cuda, but .*no kernel image.*Set it to cpu"):
        find_devices("cuda", "device")


def test_of_several_gpus_only_one_that_torch_was_not_built_for_is_tried(too_old, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80"])
    kinds = [(7, 0), (8, 9), (7, 5)]
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: kinds[gpu.index])

    assert [gpu.index for gpu in find_devices("auto", "device")] == [1, 2]


def backward_through_an_rnn_in_eval_mode(there, here):
    torch.nn.LSTM(3, 2).to(DEVICE).eval()(there[None])[0].sum().backward()


def in_a_thread(there, here):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: there + here).result()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: there.exp() + here,
        lambda there, here: there[1:].numpy(),
        lambda there, here: there.normal_(generator=torch.Generator()),
        lambda there, here: here.normal_(generator=torch.Generator("cuda")),
        lambda there, here: here[there.long()],
        lambda there, here: there.__setitem__([0, 1, 2], here),
        lambda there, here: torch.stack([there[0], here[0]]),
        lambda there, here: here[0].add_(there[0]),
        lambda there, here: there.long() @ there.long(),
        lambda there, here: there.pin_memory(),
        lambda there, here: torch.vmap(lambda one: one * here)(there),
        lambda there, here: torch.autograd.grad(there.requires_grad_().sum(), there)[0] + here,
        backward_through_an_rnn_in_eval_mode,
        in_a_thread,
    ],
)
def test_the_pretend_gpu_refuses_what_cuda_would(gpu, mistake):
    with pytest.raises((RuntimeError, TypeError), match="two devices|GPU|generator|CUDA|cuDNN|pin"):
        mistake(torch.ones(3, device="cuda"), torch.ones(3))


def test_the_pretend_gpu_allows_what_cuda_would(gpu):
    there, here = torch.ones(3).cuda(), torch.arange(3.0)
    there[:2] = here[1:]

    assert there.is_cuda and here.pin_memory().is_pinned() and not here.is_pinned()
    assert (there[here.long()] * here[2]).cpu().numpy().tolist() == [2, 4, 2]


def test_the_pretend_gpu_does_not_survive_a_fork(gpu, capfd):
    torch.cuda.init()
    child = multiprocessing.get_context("fork").Process(target=torch.cuda.init)
    child.start()
    child.join()

    assert child.exitcode == 1 and "in a fork" in capfd.readouterr().err


@pytest.mark.gpu
@pytest.mark.parametrize(
    "words",
    [
        ("quickstart", *ATTACK, "task.model=cnn_bn", "defense=flame"),
        ("examples/floral-synthetic.yaml", "attack.start=1"),
        pytest.param(
            (
                "quickstart",
                *ATTACK,
                "attack.trigger={name: a3fl, passes: 2}",
                "defense=[scaffold, fedavg]",
            ),
            marks=pytest.mark.slow,
        ),
        pytest.param(
            ("quickstart", *ATTACK, "attack.strategy=alie", "defense=fltrust", "report=true"),
            marks=pytest.mark.slow,
        ),
    ],
    ids=["backdoor", "floral", "carried state", "coalition"],
)
def test_a_whole_run_and_its_extension_are_on_the_gpu(site, repository, words):
    words = (repository / words[0] if "/" in words[0] else words[0], *SMALL, *words[1:])

    site.run(*words, "rounds=2", setup=ON_THE_GPU)
    run = site.run(*words, "--resume", setup=ON_THE_GPU)

    assert json.loads((run.path / "manifest.json").read_text())["device"] != "cpu"
    assert len(run.rows("rounds")) == 3
    assert {row["outcome"] for row in run.rows("updates")} <= {"accepted", "filtered"}
    assert all("peak_vram_bytes" in json.dumps(row) for row in run.rows("updates"))
