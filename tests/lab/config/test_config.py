import pytest

from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment, validate
from fedsiege.lab.config.presets import presets
from fedsiege.lab.run.parts import build_parts


def quickstart(*words):
    return load_experiment("quickstart", words)


@pytest.mark.parametrize("preset", presets())
def test_a_resolved_preset_validates_to_itself(preset):
    experiment = load_experiment(preset)

    assert validate(experiment.tree(), preset).tree() == experiment.tree()


def test_overrides_reach_into_methods_and_pipelines():
    tree = quickstart(
        "defense=[nnm,trimmed_mean]", "defense.1.beta=0.3", "attack={stop: 30}"
    ).tree()

    assert [stage["name"] for stage in tree["defense"]] == ["nnm", "trimmed_mean"]
    assert tree["defense"][1]["beta"] == 0.3
    assert (tree["attack"]["start"], tree["attack"]["stop"]) == (21, 30)


@pytest.mark.parametrize(
    ("text", "deadline"), [("1.2s", 1.2), ("1.2", 1.2), ("300 ms", 0.3), ("2X", "2.0x")]
)
def test_deadlines_as_people_write_them(text, deadline):
    assert quickstart(f"admission.deadline={text}").admission.deadline == deadline


def test_numbers_mean_what_they_look_like():
    experiment = quickstart("rounds=010", "training.lr=1e-3")

    assert (experiment.rounds, experiment.training.lr) == (10, 0.001)


def test_a_smaller_population_shrinks_the_round():
    assert quickstart("clients.population=7").clients.per_round == 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("round=5", "unknown key 'round'. Did you mean 'rounds'"),
        ("attack.fracton=0", "attack: unknown key 'fracton'. Did you mean 'fraction'"),
        ("defense=Multi-Krum", "unknown defense 'Multi-Krum'. Did you mean 'multi_krum'"),
        ("defense.f=1", "unknown key 'f'"),
        ("rounds", "not KEY=VALUE"),
        ("rounds=true", "expected a number, found true"),
        ("rounds=0", "rounds: should be greater than or equal to 1"),
        ("training.lr=.nan", "finite"),
        ("training.lr=0,05", "training.lr"),
        ("clients.per_round=41", "more than the population of 40"),
        ("admission.deadline=soon", "such as 1.5s"),
        ("device=gpu", "expected auto, cpu, cuda"),
        ("defense=[a", "cannot be read as YAML"),
        ("admission.deadline=1s clients.processes=4", "Set clients.processes to 20"),
        (
            "defense=multi_krum clients.per_round=8 admission.keep_fastest=0.25",
            "multi_krum needs . updates a round, but admission.keep_fastest=0.25 .* leaves 2",
        ),
        ("clients.population=5000", "5,?000"),
    ],
)
def test_bad_settings_name_the_cause(words, message):
    with pytest.raises(InputError, match=message):
        build_parts(quickstart(*words.split()))


def test_a_matrix_that_cannot_fit_is_refused_with_the_figure():
    words = (
        "task.model={name: ballast, parameters: 1000000}",
        "clients={population: 1000, per_round: 1000}",
    )
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(InputError, match="4.0 GB for the matrix"),
    ):
        patch.setattr("fedsiege.lab.run.capacity.free_memory", lambda: 10**9)
        build_parts(quickstart(*words))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbfrounds: 7\r\ndefense: median\r\n",
        "rounds: 7\ndefense: median\n".encode("utf-16"),
        b"---\n# mine\n\nrounds: '7'\nclients:\ndefense:\n- median\n",
        b'{"rounds": 7, "defense": {"name": "median"}}',
    ],
)
def test_a_file_as_editors_save_it(tmp_path, saved):
    (tmp_path / "mine.yaml").write_bytes(saved)
    experiment = load_experiment(tmp_path / "mine.yaml")

    assert (experiment.rounds, experiment.defense[0].name) == (7, "median")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(29))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found nothing"),
        ("rounds: 1\nrounds: 2", "line 2.*given twice"),
        ("clients:\n\tpopulation: 3", "line 2"),
        ("rounds:\xa07\nseed: 1", "non-breaking space"),
        ("seed: !!python/object/apply:os.getpid []", "cannot be read"),
        (BOMB, "over 50,000 values"),
        ("[" * 5000, "levels deep"),
        ("#" * 300_000, "too large"),
    ],
    ids=["empty", "twice", "tab", "pasted", "tag", "aliases", "deep", "large"],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)

    with pytest.raises(InputError, match=message):
        load_experiment(tmp_path / "mine.yaml")
