"""What users install: a wheel built from the source distribution, run outside the checkout."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-P", "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files(*paths):
    found = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return [file for file in found if "__pycache__" not in file.parts]


def test_the_wheel_holds_every_file_of_the_package_and_no_other(installed):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    rooms = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    package = installed / "fedsiege"

    assert {file.relative_to(package) for file in files(package)} == {
        file.relative_to(ROOT) for file in files(*(ROOT / room for room in rooms))
    }
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} <= set(rooms)


def test_the_wheel_runs_a_federation(site, installed):
    environment = {"PYTHONPATH": str(installed), "PYTHONVERBOSE": "1"}
    words = ("rounds=1", "clients.population=2", "--out", "run")
    run = site.start("run", *words, env=environment, fresh=True).succeeds()

    assert (
        str(installed / "fedsiege" / "server") in run.output
        and ".editable/fedsiege" not in run.output
    )
    assert "<h1" in (site.out().path / "report.html").read_text()
