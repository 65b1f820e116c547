"""What users install: a wheel built from the source distribution, run outside the checkout."""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Between them, these use every dependency.
WITH_LIBRARIES = (
    "cli",
    "core",
    "defenses/detectors",
    "lab/config",
    "studies/test_tables.py",
    "tasks/test_csv.py",
    "tasks/test_files.py",
    "tasks/test_models.py",
)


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


def uv(*words):
    command = [sys.executable, "-P", "-m", "uv", "--native-tls", "--quiet", *words]
    done = subprocess.run(command, cwd=ROOT, check=False, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow  # it asks the package index
def test_every_dependency_has_a_wheel_for_arm_but_the_one_that_the_image_compiles():
    target = "--python-version=3.12", "--python-platform=aarch64-manylinux_2_36"
    wheels = "--only-binary=:all:", "--no-binary=hdbscan"

    assert "\ntorch==" in uv("pip", "compile", "pyproject.toml", *target, *wheels)


@pytest.mark.slow  # it downloads an older torch
@pytest.mark.timeout(3600)
def test_the_lowest_versions_that_are_allowed_work(installed, tmp_path):
    python = tmp_path / "venv/bin/python"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", python, "--resolution=lowest-direct", "-r", "pyproject.toml")
    uv("pip", "install", "--python", python, "pytest", "pytest-timeout")
    environment = os.environ | {"PYTHONPATH": str(installed)}
    commands = [[], ["run"], ["server"], ["client"], ["sweep"], ["report"], ["stl", "check"]]

    for words in (
        *(["fedsiege", *command, "--help"] for command in commands),
        ["pytest", "-q", "-m", "not slow and not gpu", *(f"tests/{one}" for one in WITH_LIBRARIES)],
    ):
        subprocess.run([python, "-P", "-m", *words], cwd=ROOT, env=environment, check=True)
