"""Every command in the manual is checked here, and run by `make soak`. See support/manual.py."""

import re
from functools import partial

import pytest
from manual import PAGES, ROOT, blocks, check_page, run_page


def pages(wanted):
    chosen = [page for page in PAGES if any(map(wanted, blocks(page)))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


@pages(lambda block: block.language in ("bash", "python"))
def test_a_pages_commands_are_valid(site, page):
    site.start("--help", setup=partial(check_page, page)).succeeds()


@pytest.mark.slow
@pages(lambda block: block.runs)
def test_a_pages_commands_run(site, page):
    env = {"TMPDIR": str(site.folder)}
    site.start("--help", setup=partial(run_page, page), env=env).succeeds(timeout=3000)


@pytest.mark.parametrize(
    "line",
    ["fedsiege run round=3", "fedsiege run --output x", "fedsiege sweep --grid defense=mediam"],
)
def test_a_wrong_command_is_caught(site, line):
    (page := site.folder / "page.md").write_text(f"```bash\n{line}\n```\n")

    check = site.start("--help", setup=partial(check_page, page))

    assert check.wait() == 1 and f"checking: {line}" in check.output


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
        for target in re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose):
            if not (page.parent / target).exists():
                broken.append(f"{page.name}: {target}")
    assert not broken


def test_the_manual_shows_the_example_plugins_as_they_are():
    for page in PAGES:
        for block in blocks(page):
            example = ROOT / "examples" / "plugins" / (block.file or "none")
            assert not example.exists() or block.text == example.read_text(), (page, block.file)
