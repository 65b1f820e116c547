from pathlib import Path

import pytest

from fedsiege.core.errors import InputError
from fedsiege.lab import catalogue
from fedsiege.lab.catalogue.entries import REGISTRIES
from fedsiege.lab.catalogue.markdown import pages

DOCS = Path(__file__).parents[2] / "docs" / "reference"


def test_the_committed_pages_are_current():
    for file, page in pages().items():
        committed = (DOCS / file).read_text(encoding="utf-8")
        assert committed == page, "run `python -m fedsiege.lab.catalogue docs/reference`"


def test_every_built_in_attack_and_defense_has_an_entry_that_list_also_prints():
    text, names = "".join(pages().values()), catalogue.names()

    for kind in ("defenses", "triggers", "strategies", "timings"):
        for name in names[kind]:
            if REGISTRIES[kind].get(name).__module__.startswith("fedsiege."):
                assert f"\n### {name}\n" in text
    for name in (name for group in names.values() for name in group):
        assert catalogue.describe(name).startswith(f"{name} (")


def test_an_entry_gives_the_citation_the_limits_and_the_options():
    text = catalogue.describe("bulyan")

    for part in ("ICML 2018", "Assumes: K >= 4f + 3", "Smallest K: 3", "Cost:", "Differences:"):
        assert part in text
    assert "f = 2\n    Hostile updates assumed per round. (>= 0" in text
    assert "`f: 6`, `final: trimmed` on femnist" in " ".join(text.split())


def test_a_name_that_two_kinds_share_gives_both():
    text = catalogue.describe("flip")

    assert "flip (strategy)" in text and "flip (defense)" in text


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'multi_krum'"):
        catalogue.describe("multikrum")


def test_the_settings_page_reaches_nested_keys():
    page = pages()["config.md"]

    assert "| `training.batch_size` | `16` | Samples in a step. (>= 1" in page
    assert "| `attack.schedule.every` |" in page and "\n### dirichlet\n" in page
