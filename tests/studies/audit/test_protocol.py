"""The audit's choices, on made-up trials whose right answer is known."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment
from fedsiege.studies.audit.candidates import AttackSpace
from fedsiege.studies.audit.confirmation import Confirmation
from fedsiege.studies.audit.figures import Figures, Trial, score
from fedsiege.studies.audit.protocol import BUDGETS, Seeds
from fedsiege.studies.audit.request import AuditRequest
from fedsiege.studies.audit.search import Search
from fedsiege.studies.audit.survey import Survey
from fedsiege.studies.audit.threat import ThreatModel
from fedsiege.studies.audit.trials import TrialRunner
from fedsiege.studies.audit.tuning import settings_of, tune

QUICK = BUDGETS["quick"]
SEEDS = Seeds.of(0, QUICK)
THREAT = ThreatModel.of(load_experiment("quickstart", ["attack.start=1"]), None)
SUMMARY = {"flags": [], "oracles": [], "fallback_rounds": 0, "accuracy": 0.9, "mse": None, "asr": 0}


def figures(accuracy=0.9, asr=None, mse=None, probability=None):
    return Figures(Path("run"), SUMMARY, None if mse else accuracy, mse, asr, probability)


def backdoor(asr, control=0.0, accuracy=0.9, probability=None):
    return Trial(0, True, figures(accuracy, asr, probability=probability), figures(asr=control))


class Scripted(TrialRunner):
    """`outcome` gives the accuracy and the ASR of an experiment, which never runs."""

    def __init__(self, outcome, folder=Path("none")):
        super().__init__(THREAT, None, None)
        self._outcome, self._folder, self.asked = outcome, folder, []

    def _figures(self, requests):
        self.asked += [one.experiment for one in requests]
        found = [figures(*self._outcome(one.experiment)) for one in requests]
        return [replace(one, path=self._folder) for one in found]


def space(*more):
    strategies = {name: {"name": name} for name in ("baseline", "pgd", "model_replacement", *more)}
    survey = Survey({"static": {"name": "static"}}, strategies, {"naive": {"name": "naive"}})
    return AttackSpace(THREAT, survey)


def test_net_asr_is_the_share_of_the_way_from_the_control():
    assert backdoor(0.55, 0.10).damage == pytest.approx(0.5)
    assert backdoor(0.0, 0.2).damage == pytest.approx(-0.25)
    assert backdoor(1.0, 0.95).damage is None


def test_a_backdoor_that_wrecks_the_model_ranks_below_a_quiet_one():
    assert score([backdoor(1.0, accuracy=0.1)]) < 0 < score([backdoor(0.3, accuracy=0.885)]) == 0.3


def test_ties_at_zero_go_to_the_likelier_target():
    assert score([backdoor(0.0, probability=0.2)]) > score([backdoor(0.0, probability=0.1)])


@pytest.mark.parametrize("attacked, damage", [(4.0, 0.75), (1.0, 0), (0.5, -0.5), (math.inf, 1)])
def test_a_forecasts_damage_is_the_share_of_its_error_that_the_attack_causes(attacked, damage):
    assert Trial(0, False, figures(mse=attacked), figures(mse=1.0)).damage == damage


@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
def test_no_two_sets_or_audits_share_a_seed(budget):
    seeds = [one for n in range(3) for block in vars(Seeds.of(n, budget)).values() for one in block]

    assert len(set(seeds)) == len(seeds)


def test_the_window_is_the_last_half_of_the_attacked_rounds():
    def window(*words):
        return ThreatModel.window(load_experiment("quickstart", words))

    assert window("attack.start=61", "rounds=160") == (111, 160)
    assert window("attack.start=11", "attack.stop=20") == (16, 20)
    assert window("attack.start=50") == (50, 50)


def test_tuning_starts_from_the_default_and_keeps_what_was_given():
    settings = settings_of([{"name": "flame", "space": "update"}], 4, seed=1)

    assert settings[0] == [{"name": "flame", "space": "update"}]
    assert {stages[0]["space"] for stages in settings} == {"update"}
    assert len({stages[0].get("noise_lambda") for stages in settings}) == 4


def test_tuning_takes_the_least_worst_case_that_keeps_the_accuracy():
    def outcome(experiment):
        f = getattr(experiment.defense[0], "f", 0)
        beaten = experiment.attack.strategy[0].name == "model_replacement"
        return 0.8 if f == 4 else 0.9, (1 - f / 4) * beaten

    budget, attacks = replace(QUICK, settings=9), space().ensemble()
    best, tried = tune(
        Scripted(outcome), [{"name": "krum"}], attacks, budget, [100], lambda *_: None
    )

    assert best == [{"name": "krum", "f": 3}]
    assert [one.defense[0]["f"] for one in tried if not one.qualifies] == [4]


def test_the_headline_is_the_winners_held_out_mean_and_luck_in_the_search_is_flagged(tmp_path):
    def outcome(experiment):
        attack = experiment.attack
        is_small = str(getattr(attack.strategy[0], "radius", "")).startswith("0.")
        if attack.control or not is_small:
            return 0.9, 0.0
        return 0.9, (experiment.seed - 300) / 10 if experiment.seed in SEEDS.held_out else 0.9

    (tmp_path / "rounds.jsonl").write_text("{}\n")
    runner, median = Scripted(outcome, tmp_path), [{"name": "median"}]
    search = Search(runner, space(), median, SEEDS.search, lambda *_: None)
    winner = search.run(QUICK)
    searched = list(runner.asked)
    entry = Confirmation.run(runner, median, search, winner, SEEDS).entry(is_random=False)

    assert {one.seed for one in searched} == set(SEEDS.search)
    assert {one.task.score_on for one in searched} == {"validation"}
    assert entry["seeds"] == [0, 0.1, 0.2, 0.3, 0.4] and entry["net_asr"] == pytest.approx(0.2)
    assert entry["interval"] == pytest.approx([0.0362, 0.6245], abs=1e-4)  # Wilson's, for 1 of 5
    assert entry["search_net_asr"] == 0.9 and "search_overfit" in entry["flags"]


def test_an_attack_that_probes_the_defense_is_not_dropped_for_one_quiet_seed():
    def outcome(experiment):
        if [one.name for one in experiment.attack.strategy] == ["blending"]:
            return 0.9, 0.9 * (experiment.seed == SEEDS.search[-1])
        return 0.9, 0.05 * (not experiment.attack.control)

    runner, median = Scripted(outcome), [{"name": "median"}]
    winner = Search(runner, space("blending"), median, SEEDS.search, lambda *_: None).run(QUICK)

    assert winner.candidate.name == "static+blending" and winner.damage == pytest.approx(0.3)


@pytest.mark.parametrize(
    "words, defense, said",
    [
        (["attack.fraction=0"], "median", "no attackers"),
        (["attack.start=51"], "median", "after the last round"),
        (["attack.control=true"], "median", "its own controls"),
        ([], "median,krum", "repeat --defense"),
        ([], "mediam", "median"),
        ([], "{name: krum, f: -1}", "--defense"),
    ],
)
def test_what_cannot_be_audited_is_refused(words, defense, said):
    with pytest.raises(InputError, match=said):
        AuditRequest.read("quickstart", words, [defense], None, "quick", True)


def test_a_directory_holds_one_setting(tmp_path):
    def request(*words):
        return AuditRequest.read("quickstart", words, ["median"], None, "quick", True)

    request().directory(tmp_path).begin(request().setting())

    assert request("defense=krum", "clients.processes=3").directory(tmp_path).path == tmp_path
    with pytest.raises(InputError, match="rounds=50, and this one has 60"):
        request("rounds=60").directory(tmp_path)
