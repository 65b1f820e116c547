"""A run stored by each released format still opens, reports and resumes. Never regenerate one."""

import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import fedsiege
from fedsiege.lab.config.manifest import FORMAT_VERSION

FORMATS = sorted((Path(__file__).parents[2] / "fixtures").glob("run-format-*"))


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def stored(request, site):
    shutil.copytree(request.param, site.out())
    return site.out()


def test_the_current_format_has_a_fixture():
    assert f"run-format-{FORMAT_VERSION}" in [path.name for path in FORMATS]


def test_it_opens(stored):
    run = fedsiege.load(stored)

    assert run.rounds["round"].tolist() == [1, 2, 3]
    assert len(run.updates) == 3 * 4 and run.updates["malicious"].any()


def test_it_reports(site, stored):
    site.start("report", stored).succeeds()

    assert f"{stored.summary['accuracy']:.3f}" in (stored.path / "report/report.html").read_text()


def test_it_resumes_from_where_it_stood(site, stored):
    before = stored.rows("rounds")
    after = site.run("rounds=4", "--resume").rows("rounds")

    assert after[:3] == before and len(after) == 4
    afresh = site.run(stored.path / "experiment.yaml", out="afresh")
    weights = [safetensors.torch.load(run.model) for run in (stored, afresh)]
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)


def test_its_replay_finishes_and_says_why_the_bits_differ(site, stored):
    weights = safetensors.torch.load(stored.model)
    rounded = {name: tensor.nextafter(2 * tensor) for name, tensor in weights.items()}
    safetensors.torch.save_file(rounded, stored.path / "model.safetensors")
    manifest = stored.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"fedsiege": "0', '"fedsiege": "0.0'))

    replay = site.start("replay", stored, "clients.processes=1", "--out", site.out("again"))
    replay.succeeds()

    assert site.out("again").summary["replay"]["identical"] is False
    assert "DIFFERS" in replay.output and "it ran with fedsiege 0.0" in replay.output


def test_a_later_format_is_refused_by_name(site, stored):
    manifest = stored.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": ', '"format_version": 9'))

    assert "format version 9" in site.start("run", "--out", stored, "--resume").refuses()
