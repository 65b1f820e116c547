import random

import pytest

from fedsiege.core.errors import InputError
from fedsiege.lab.config.loading import load_experiment
from fedsiege.lab.config.overrides import parse_word
from fedsiege.lab.config.yaml_text import dump_yaml, parse_yaml, read_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 5\t# five", 5),
        ("a:\t5\t\n\t\n\t# five\n", 5),
        ("a:\n-\tx\ty\n- 'x\ty'\t# kept", ["x\ty", "x\ty"]),
        ('{\n\t"a": [1,\t2]\n}', [1, 2]),
        ("a: [No, 1:30, 2020-01-01, 08, 2020_01]", ["No", "1:30", "2020-01-01", "08", "2020_01"]),
        ("a: [1e-3, .5e3, -.5, 100_000, True, ~]", [0.001, 500.0, -0.5, 100_000, True, None]),
        ("b: &b {x: 1, y: 2}\na: {<<: *b, y: 3}", {"x": 1, "y": 3}),
    ],
)
def test_values_mean_what_they_look_like(text, value):
    assert parse_yaml(text.encode(), "mine")["a"] == value


@pytest.mark.parametrize(
    "text",
    [
        "a: {<<: {}, b: 1, b: 2}",
        "a: !!bool maybe",
        "%YAML 1.7\n---\na: 1",
        "{{a: [1]}: 2}",
        "a: *b",
    ],
)
def test_a_fault_is_an_input_error(text):
    with pytest.raises(InputError, match="mine.*cannot be read as YAML"):
        parse_yaml(text, "mine")


@pytest.mark.parametrize(
    "text",
    [
        "%d/%m/%Y %H:%M",
        ",",
        "|",
        " ",
        "\t",
        "-",
        "?",
        "#",
        "No",
        "Unnamed: 0",
        "a #1",
        "*",
        "@x",
        "'",
    ],
)
def test_a_value_is_taken_as_the_shell_leaves_it(text):
    assert parse_word(f"key={text}") == ("key", text)


def test_lists_mappings_numbers_and_quotes_are_still_yaml():
    words = ["[a, 1]", "{a: 1}", "a: 1", "'1'", "-200", "1e-3", "null", ""]

    found = [parse_word(f"key={word}")[1] for word in words]

    assert found == [["a", 1], {"a": 1}, {"a": 1}, "1", -200, 0.001, None, None]


def test_yes_and_no_are_truth_values_only_where_one_is_expected():
    found = load_experiment("quickstart", ["report=no", "attack.control=Yes"])

    assert (found.report, found.attack.control) == (False, True)
    with pytest.raises(InputError, match="rounds: .*'yes'"):
        load_experiment("quickstart", ["rounds=yes"])


@pytest.mark.parametrize("stored", [False, True])
def test_what_is_written_reads_back_the_same(stored):
    draw = random.Random(0)
    parts = [*"01.e-:#'\" \t\n,%é\x85\u2028\0\\<~😀", "no", "null", "true", "0o7"]
    texts = ["".join(draw.choices(parts, k=draw.randrange(4))) for _ in range(400)]
    tree = {"z": dict(zip(texts, reversed(texts), strict=True)), "a": [1e-5, 1e22, -0.1, 7, None]}

    assert repr(parse_yaml(dump_yaml(tree).encode(), "mine", stored)) == repr(tree)


def test_text_that_older_runs_left_unquoted_stays_text(tmp_path):
    (tmp_path / "manifest.json").touch()
    (tmp_path / "experiment.yaml").write_text("[1e3, 1.5e3, -.5, 08, 0o7, y, 1.0e-05, -3]")

    found = read_yaml(tmp_path / "experiment.yaml")

    assert found == ["1e3", "1.5e3", "-.5", "08", "0o7", "y", 1e-5, -3]
