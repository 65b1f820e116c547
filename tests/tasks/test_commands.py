"""Datasets and presets through the command line, as real processes."""

import json

import publishers as made
import pytest
from publishers import LAYOUTS, write

from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.config.presets import presets

PAPERS = {
    "backfed-cifar10": "cifar10/lossless200-binary.tar.gz",
    "backfed-femnist": "femnist/leaf10.zip",
    "backfed-tiny-imagenet": None,
    "backfed-sentiment140": "sentiment140",
    "backfed-reddit": "reddit",
    "floral-pdcch": "pdcch",
    "floral-fhwa": "fhwa/ct_layouts.zip",
}


def quick_only(cases, *quick):
    return [c if c in quick else pytest.param(c, marks=pytest.mark.slow) for c in cases]


def test_the_presets_hold_the_papers_settings():
    found = {name: load_experiment(name) for name in PAPERS}

    assert set(presets()) >= {*PAPERS}
    assert [(e.population, e.clients.per_round, e.server.lr) for e in found.values()] == [
        *((100, 10, 0.5), (3596, 30, 0.5), (200, 20, 0.5), (4000, 50, 1), (83_293, 100, 1)),
        *((30, 15, 1), (100, 50, 1)),
    ]
    for name in ("floral-pdcch", "floral-fhwa"):
        assert (found[name].attack.start, found[name].attack.trigger) == (1, None)


@pytest.mark.parametrize("preset", quick_only(PAPERS, "floral-fhwa"))
def test_a_preset_survives_one_round_and_a_smaller_population(preset, site, shared, tmp_path):
    sample = PAPERS[preset]
    path = shared / "data" / sample if sample else write(tmp_path / "copy", made.tiny_imagenet())
    try:
        load_experiment(preset).task.model.tokenizer()
    except InputError:
        pytest.skip("needs the extra `huggingface`, and the hub")

    out = site.run(
        preset,
        f"task.path={path}",
        *("rounds=1", "clients.population=4", "clients.processes=1", "attack.start=1"),
    )

    assert out.summary["mse" if "floral" in preset else "accuracy"] is not None
    assert len(out.rows("updates", malicious=True)) == 1


@pytest.mark.parametrize("layout", quick_only(LAYOUTS, "csv table", "images"))
def test_a_dataset_trains_with_the_model_that_suits_it(layout, site, tmp_path):
    dataset, files = LAYOUTS[layout]
    task = {"dataset": dataset, "path": str(write(tmp_path / "copy", files()))}
    clients = {"population": 2, "per_round": 2, "processes": 1}
    write(tmp_path, {"mine.yaml": json.dumps({"rounds": 1, "task": task, "clients": clients})})

    out = site.run("mine.yaml")

    assert len(out.rows("updates", outcome="accepted")) == 2
    assert out.summary["accuracy"] is not None or out.summary["mse"] is not None


def test_data_describes_and_plots_a_users_table(site, tmp_path):
    text = made.flowers()["flowers.csv"].replace(b",a\n", b",$\\oops$\n")
    write(tmp_path, {"flowers.csv": text})
    words = "csv", "task.path=flowers.csv", "task.dataset.client=site"

    output = site.start("data", *words, "--plot", "plots/split.png").succeeds().output

    assert "29 train, 8 test, 3 held by the server" in output
    assert "natural among 2 clients" in output
    assert (tmp_path / "plots/split.png").read_bytes().startswith(b"\x89PNG")


def test_exported_shards_are_the_ones_that_the_server_expects(site):
    words = "clients.population=2", "rounds=1", "seed=3", "attack.fraction=0"
    facts = json.loads(site.start("data", *words, "--export", "shards", "--json").succeeds().output)

    server = site.server(*words)
    site.clients(server, 2, "--data", "shards")

    assert len(server.succeeds().out.rows("updates", outcome="accepted")) == 2
    assert sum(facts["client_samples"]) == facts["train"] == 1337


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cifar-10"], "Did you mean 'cifar10'"),
        (["csv"], "task.path is not set"),
        (["digits", "--plot", "split.doc"], "does not end in .png"),
        (["digits", "--export", "/dev/null/shards"], "cannot be written"),
    ],
)
def test_data_refuses_bad_input(site, words, message):
    assert message in site.start("data", *words).refuses()
