"""Roles, neutral values and revisions: what tells one run from another."""

from typing import Annotated

import pytest
from pydantic import BaseModel

from fedsiege import InputError
from fedsiege.core.options import Neutral, Options, Role
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.config import roles
from fedsiege.lab.config.experiment import Experiment
from fedsiege.lab.config.identity import deciding_settings
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.config.releases import revisions, with_neutral, without_neutral


def dotted(section, prefix=""):
    for name, value in section:
        if isinstance(value, BaseModel) and not hasattr(value, "spec"):
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def settings(*words):
    return deciding_settings(load_experiment("quickstart", words))


def test_every_key_has_a_role():
    found = {key: roles.role_of(key) for key in dotted(load_experiment("quickstart"))}

    assert set(found.values()) == set(Role)
    assert found["compat"] is found["server.lr"] is roles.role_of("defense.0.f") is Role.SERVER
    assert found["task.path"] is Role.HOSTING and found["task.model"] is Role.TASK


def test_a_key_without_a_role_is_an_error():
    class Forgetful(Experiment):
        novelty: int = 0

    with pytest.raises(TypeError, match="novelty needs a role"):
        list(roles._fields(Forgetful, "", None))


@pytest.mark.parametrize("word", ["engine=simulated", "admission.timeout=9"])
def test_the_clocks_keys_count_only_where_it_decides(word):
    assert settings(word) == settings()
    assert settings(word, "admission.deadline=2x") != settings("admission.deadline=2x")


def test_a_key_counts_unless_it_is_neutral():
    assert "sampling" not in settings()["clients"]
    assert settings("clients.sampling=poisson")["clients"]["sampling"] == "poisson"


@pytest.fixture
def grown(monkeypatch):
    """A defense that has gained two options and a revision since a run was stored."""

    class Inner(Options):
        sizes: Annotated[tuple[int, ...], Neutral((1, 2))] = (3,)

    class Grown(DEFENSES.get("fedavg")):
        revision = 3
        careful: Annotated[bool, Neutral(False)] = True
        inner: Inner | None = None

    Grown.name = "grown"
    monkeypatch.setitem(DEFENSES._classes, "grown", Grown)


def test_a_stored_tree_gets_the_neutral_values_of_its_methods(grown):
    stored = {"defense": [{"name": "unloaded", "f": 1}, {"name": "grown", "inner": {}}]}

    filled = with_neutral(stored)

    assert filled["defense"][0] == stored["defense"][0] and filled["engine"] == "processes"
    assert filled["defense"][1]["careful"] is False
    assert filled["defense"][1]["inner"] == {"sizes": [1, 2]}
    assert without_neutral(filled) == stored
    assert revisions(stored) == {"defense grown": 3}


@pytest.mark.parametrize(
    "word, message",
    [
        ("server.lr=1e300", "float32 cannot hold"),
        ("training.lr=1e-60", "is 0 in float32"),
        ("attack.training={weight_decay: 1e39}", "float32 cannot hold"),
        (f"attack.stop={2**63}", "64 bits"),
        (f"training.milestones=[1, {10**30}]", "64 bits"),
    ],
)
def test_a_number_that_torch_cannot_hold_is_refused(word, message):
    with pytest.raises(InputError, match=message):
        load_experiment("quickstart", [word])
