"""Run directories written by hand, so that tables can be checked against hand-worked numbers."""

import json

import pytest

from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.config.releases import revisions
from fedsiege.lab.config.yaml_text import dump_yaml

OUTCOMES = {"accepted": 4, "filtered": 0, "late": 0, "invalid": 0, "lost": 0}


@pytest.fixture
def stored(tmp_path):
    """`stored(name, overrides, asr_during=0.5)`. With `finished=False` there is no summary."""

    def write(name, overrides=(), finished=True, manifest=None, **figures):
        folder, tree = tmp_path / name, load_experiment("quickstart", overrides).tree()
        folder.mkdir(parents=True)
        (folder / "experiment.yaml").write_text(dump_yaml(tree))
        facts = {"format_version": 1, "versions": {"fedsiege": "0", "torch": "0"}}
        facts["revisions"] = revisions(tree)
        (folder / "manifest.json").write_text(json.dumps(facts | (manifest or {})))
        (folder / "rounds.jsonl").write_text(json.dumps({"round": 1, "accuracy": 0.5}) + "\n")
        summary = {
            "asr_during": 0.0,
            "defense_s": 0.002,
            "oracles": [],
            "contended": False,
            "diverged_rounds": 0,
            "fallback_rounds": 0,
            "outcomes": OUTCOMES,
        }
        if finished:
            (folder / "summary.json").write_text(json.dumps(summary | figures))
        return folder

    return write
