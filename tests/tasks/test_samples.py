"""Known answers on real data."""

import hashlib

import pytest
import torch
from publishers import read

from fedsiege.tasks.forecasts import errors, persistence
from fedsiege.tasks.prepare import load_pool
from fedsiege.tasks.registry import DATASETS
from fedsiege.tasks.sources._southwest import Southwest


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


def baseline(info, *shards):
    inputs, targets = (torch.cat([getattr(s, k) for s in shards]) for k in ("inputs", "targets"))
    return list(errors(persistence(info, inputs), targets).values())


def test_lossless_cifar10(data):
    cifar = read("cifar10", data / "cifar10/lossless200-binary.tar.gz")

    assert (len(cifar.train), len(cifar.test)) == (160, 40)
    assert cifar.train.targets[:10].tolist() == [6, 9, 9, 4, 1, 1, 2, 7, 8, 3]
    assert cifar.train.inputs[0, :, 0, 0].tolist() == [59, 62, 63]


@pytest.mark.slow
def test_cifar10_parquet_wins_over_the_archive_beside_it(data):
    cifar = read("cifar10", data / "cifar10")
    channels = [channel / 255 for channel in cifar.train.inputs.unbind(1)]

    assert (len(cifar.train), len(cifar.test)) == (50_000, 10_000)
    assert cifar.train.targets.equal(torch.arange(50_000) % 10)
    assert [c.mean() for c in channels] == pytest.approx([0.4913, 0.4821, 0.4465], abs=2e-4)
    assert [c.std() for c in channels] == pytest.approx([0.2452, 0.2428, 0.2606], abs=2e-4)


def test_emnist_letters_are_upright(data):
    letters = read("emnist", data / "emnist")
    ink = letters.train.inputs[letters.train.targets == 8, 0].float().mean(dim=0)  # the letter I

    assert letters.train.targets.bincount().tolist() == [30] * 26
    assert letters.test.targets.bincount().tolist() == [10] * 26
    assert ink[:, 12:16].sum() > 2 * ink[12:16].sum()


def test_femnist_as_leaf(data):
    leaf = read("femnist", data / "femnist/leaf10.zip")

    assert (len(leaf.train), len(leaf.test), len(leaf.info.group_names)) == (2043, 231, 10)
    assert leaf.train.inputs.float().mean() / 255 == pytest.approx(1 - 0.9637, abs=0.01)


@pytest.mark.slow
def test_femnist_as_parquet_holds_the_images_of_leaf(data):
    hub, leaf = read("femnist", data / "femnist"), read("femnist", data / "femnist/leaf10.zip")
    sizes = hub.train.groups.bincount() + hub.test.groups.bincount()

    def pairs(*shards):
        rows = (row for s in shards for row in zip(s.inputs.numpy(), s.targets, strict=True))
        return {(image.tobytes(), int(label)) for image, label in rows}

    assert (len(sizes), sizes.sum(), sizes.min(), sizes.max()) == (150, 34_370, 113, 425)
    assert len(hub.test) == 3437 and len(hub.train.targets.unique()) == 62
    assert pairs(leaf.train, leaf.test) <= pairs(hub.train, hub.test)


def test_pdcch(data):
    pdcch = read("pdcch", data / "pdcch")

    assert pdcch.train.groups.bincount().tolist() == [3344, 5504, 12_732]
    assert pdcch.root.groups.bincount().tolist() == [240] * 3
    assert (pdcch.test.groups.bincount() + 240).tolist() == [828, 1368, 3175]
    assert baseline(pdcch.info, pdcch.root, pdcch.test) == pytest.approx([0.0017, 0.0192], abs=5e-5)
    for download in DATASETS.build("pdcch").downloads():
        digest = hashlib.sha256((data / "pdcch" / download.name).read_bytes()).hexdigest()
        assert download.checksum == f"sha256:{digest}"


def test_fhwa_2025(data):
    fhwa = read("fhwa", data / "fhwa/ct_2025_100series.zip")
    runs = fhwa.train.groups.bincount()

    assert len(runs) == 100 and runs.min() >= 239 * 8 // 10 and len(fhwa.root) == 256
    assert baseline(fhwa.info, fhwa.test) == pytest.approx([0.303, 0.328], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "stations", "series"),
    [("ct_2016", 36, 71), pytest.param("states15_jan_2012", 120, 263, marks=pytest.mark.slow)],
)
def test_fhwa_of_fixed_width(data, name, stations, series):
    sites = DATASETS.build("fhwa").series(data / f"fhwa/{name}.zip").sites

    assert (len({site.rsplit("-", 2)[0] for site in sites}), len(sites)) == (stations, series)


@pytest.mark.slow
def test_fhwas_sites_can_be_spread_over_the_states(data):
    source = DATASETS.build({"name": "fhwa", "sites": 100, "by_state": True})
    states = [site[:2] for site in source.series(data / "fhwa/states15_jan_2012.zip").sites]

    assert sorted(map(states.count, set(states))) == [6] * 5 + [7] * 10


def test_fhwa_joins_a_site_across_layouts(data):
    series = DATASETS.build("fhwa").series(data / "fhwa/ct_layouts.zip")
    days = series.sites["09-009001-1-1"].reshape(-1, 24)[:, :4].tolist()

    assert [4, 2, 1, 0] in days and [5, 2, 1, 2] in days  # the first of April 2021, and of 2023
    assert series.notes[0].startswith("12 records repeat")


def test_virginia_has_one_missing_hour(data):
    source = DATASETS.build({"name": "fhwa", "states": ["VA"]})
    sites = source.series(data / "fhwa/states15_jan_2012.zip").sites.values()
    gaps = torch.cat([torch.tensor(rows).view(-1, 24).isnan().sum(dim=1) for rows in sites])

    assert gaps[gaps < 24].sum() == 1


def test_sentiment140(data):
    tweets = read("sentiment140", data / "sentiment140/sample.zip")

    assert tweets.train.targets.bincount().tolist() == [3499, 3449]
    assert tweets.test.targets.bincount().tolist() == [177, 182]
    assert len(tweets.train.groups.unique()) == 6701


def test_banking77(data):
    questions = read("banking77", data / "banking77")

    assert (
        len(questions.train) == 10_003 and questions.test.targets.bincount().tolist() == [40] * 77
    )
    for download in DATASETS.build("banking77").downloads():
        digest = hashlib.sha256((data / "banking77" / download.name).read_bytes()).hexdigest()
        assert download.checksum == f"sha256:{digest}"


def test_reddit(data):
    reddit = read("reddit", data / "reddit")
    end = reddit.info.vocabulary.index("<eos>")

    assert len(reddit.train.groups.unique()) == 32
    assert [(part.targets == end).sum() for part in (reddit.train, reddit.test)] == [147, 63]


def test_southwest(data):
    photos = Southwest().read(data / "southwest").test.inputs
    info = read("cifar10", data / "cifar10/lossless200-binary.tar.gz").info

    assert photos.shape == (196, 3, 32, 32)
    assert photos[1, :, -1, 0].equal(photos[0, :, 0, 0])  # a quarter turn counter-clockwise
    assert len(load_pool(info, "southwest", str(data / "southwest"), 1000)) == 784 - 4
