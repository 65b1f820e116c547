"""The update matrix: exact where float32 is not, and the same however a pass is cut up."""

import pytest
import torch
from pretend_cuda import DEVICE, pretend_cuda
from torch.testing import assert_close

from fedsiege.core import columns
from fedsiege.core.updates import Updates
from fedsiege.defenses import aggregate

RULES = [
    "fedavg",
    "median",
    "trimmed_mean",
    "bulyan",
    "geometric_median",
    "rlr",
    "signguard",
    "dnc",
]


def direct(rows):
    return (rows.double()[:, None] - rows.double()).square().sum(dim=2)


@pytest.fixture
def small_blocks(monkeypatch):
    def shrink():
        monkeypatch.setattr(columns, "BLOCK_VALUES", 128)
        monkeypatch.setattr(columns, "DEVICE_BLOCK_VALUES", (512, 512))

    return shrink


@pytest.fixture(params=["float64", "float32"])
def either_precision(request, monkeypatch):
    if request.param == "float32":
        monkeypatch.setattr("fedsiege.core.updates.WIDE", 1)


@pytest.mark.parametrize("last", [1e-30, 1e9, 1e20])
@pytest.mark.parametrize("offset", [0, 0.09, 1e3, 1e5])
def test_distances_survive_a_shared_offset_and_any_row(offset, last, normal, either_precision):
    rows = offset + normal(5, 20_000) / 100
    rows[4] = last

    assert_close(Updates(rows).squared_distances, direct(rows), rtol=1e-4, atol=0)


def test_equal_rows_are_at_distance_zero_and_alike_to_the_rest(normal, either_precision):
    distances = Updates(normal(3, 999)[[0, 1, 0, 2, 0]]).squared_distances

    assert torch.equal(distances, distances.T) and distances[0, 2] == 0
    assert torch.equal(distances[0], distances[2]) and torch.equal(distances[0], distances[4])


def test_a_cosine_with_a_zero_row_is_zero():
    cosines = Updates(torch.tensor([[3.0, 4], [0, 0], [1, 0]])).cosines

    assert cosines[0].tolist() == pytest.approx([1, 0, 0.6])


def test_selecting_scaling_and_mixing_act_as_on_a_copy(normal, small_blocks):
    small_blocks()
    rows, mixing, other = normal(6, 300), normal(3, 4), normal(300)
    keep, factors = torch.tensor([True, False, True, True, False, True]), normal(4)
    scaled = Updates(rows, ids=range(10, 16)).select(keep).scaled(factors)
    expected = factors[:, None] * rows[keep]

    assert scaled.ids == (10, 12, 13, 15)
    for derived, plain in ((scaled, expected), (scaled.mixed(mixing), mixing @ expected)):
        close = {"rtol": 1e-4, "atol": 1e-4, "check_dtype": False}
        assert_close(derived.columns(slice(None)), plain, **close)
        assert_close(derived.norms, plain.norm(dim=1), **close)
        assert_close(derived.gram, plain @ plain.T, **close)
        assert_close(derived.dot(other), plain @ other, **close)
        assert_close(derived.distances_to(other), (plain - other).norm(dim=1), **close)
        assert_close(derived.mean(), plain.mean(dim=0), **close)


@pytest.mark.parametrize("small_kernel", [True, False])
@pytest.mark.parametrize("count", [1, 7, 13])
def test_the_gram_matrix_is_right_for_either_kind_of_cpu(count, small_kernel, normal, monkeypatch):
    monkeypatch.setattr("fedsiege.core.updates.blas_has_small_kernel", lambda: small_kernel)
    rows = normal(count, 1000)

    assert_close(Updates(rows).gram, rows.double() @ rows.double().T)


@pytest.mark.parametrize("size", [1e-42, 1e-25, 1, 1e25, 3e38])
def test_norms_and_clipping_hold_over_the_whole_range_of_float32(size):
    updates = Updates(torch.full((1, 400), size))

    assert updates.norms.item() == pytest.approx(20 * size, rel=1e-3, abs=0)
    assert updates.clipped(1).row(0).double().norm() == pytest.approx(min(1, 20 * size), 1e-3, 0)


@pytest.mark.parametrize("name", RULES)
def test_blocks_change_little_and_threads_nothing(name, normal, small_blocks):
    rows = normal(11, 1001)
    whole = aggregate(name, rows)
    small_blocks()
    alone = aggregate(name, rows)
    torch.set_num_threads(3)
    try:
        assert torch.equal(aggregate(name, rows), alone)
    finally:
        torch.set_num_threads(1)
    assert_close(alone, whole)


@pytest.mark.parametrize("count", [11, 45])
@pytest.mark.parametrize("name", RULES)
def test_the_accelerator_path_gives_the_same_numbers(name, count, normal, small_blocks):
    rows = (4 * normal(count, 60)).round()
    expected = aggregate(name, rows)
    small_blocks()
    with pretend_cuda():
        found = aggregate(name, rows.to(DEVICE)).cpu()

    assert_close(found, expected)


def test_a_matrix_that_does_not_fit_goes_to_the_device_in_blocks(normal, small_blocks, monkeypatch):
    rows = normal(8, 500)
    small_blocks()
    monkeypatch.setattr(columns, "_fits", lambda matrix, device: False)
    with pretend_cuda() as device:
        gram = Updates(rows, device=DEVICE).gram

    assert_close(gram, rows.double() @ rows.double().T)
    assert max(device.moves[DEVICE]) <= 512


@pytest.mark.gpu
@pytest.mark.parametrize("fits", [True, False])
def test_a_real_gpu_gives_the_same_distances(fits, normal, monkeypatch):
    rows = 1000 + normal(6, 400_000)
    monkeypatch.setattr(columns, "_fits", lambda matrix, device: fits)

    found = Updates(rows, device=torch.device("cuda", 0)).squared_distances

    assert_close(found, direct(rows), rtol=1e-6, atol=0)
