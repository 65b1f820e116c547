"""What users install: a wheel built from the source distribution, run outside the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest
from audits import SMALL

ROOT = Path(__file__).parents[1]
# Between them, these use every dependency.
WITH_LIBRARIES = (
    "cli",
    "core",
    "defenses/detectors",
    "defenses/privacy",
    "lab/config",
    "studies/audit",
    "studies/report",
    "tasks/test_csv.py",
    "tasks/test_files.py",
    "tasks/test_layouts.py",
    "tasks/test_models.py",
    "tasks/test_user_files.py",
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


@pytest.mark.slow  # pip asks the package index for the build's backend
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_command_that_runs_and_audits(installed, tmp_path, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    given = {"wheel": next(installed.parent.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}[source]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*words):
        done = subprocess.run(
            words, cwd=tmp_path, env=environment, check=False, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    # The libraries are borrowed. A folder that is named in this way has its own .pth files ignored.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    call("venv/bin/python", "-m", "pip", "install", "--no-deps", "--ignore-installed", given)

    assert str(packages) in call("venv/bin/python", "-c", "import fedsiege; print(fedsiege)")
    call("venv/bin/fedsiege", "run", *SMALL, "--out", "run")
    call("venv/bin/fedsiege", "audit", *SMALL, "--defense=median", "--no-tuning", "--out", "audit")
    assert (tmp_path / "run/report.html").exists()
    assert (
        len(json.loads((tmp_path / "audit/audit.json").read_text())["defenses"]["median"]["seeds"])
        == 5
    )


@pytest.mark.slow  # it downloads an older torch
@pytest.mark.timeout(3600)
def test_the_lowest_versions_that_are_allowed_work(installed, tmp_path):
    python = tmp_path / "venv/bin/python"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", python, "--resolution=lowest-direct", "-r", "pyproject.toml")
    uv("pip", "install", "--python", python, "pytest", "pytest-timeout")
    environment = os.environ | {"PYTHONPATH": str(installed)}
    commands = [
        [],
        ["run"],
        ["server"],
        ["client"],
        ["sweep"],
        ["audit"],
        ["report"],
        ["stl", "check"],
    ]

    for words in (
        *(["fedsiege", *command, "--help"] for command in commands),
        ["pytest", "-q", "-m", "not slow and not gpu", *(f"tests/{one}" for one in WITH_LIBRARIES)],
    ):
        subprocess.run([python, "-P", "-m", *words], cwd=ROOT, env=environment, check=True)
