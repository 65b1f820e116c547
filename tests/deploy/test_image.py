import json
import subprocess
import tomllib
from fnmatch import fnmatch

import pytest

from fedsiege.lab.catalogue import names


def test_the_build_context_holds_every_part_of_the_package(repository):
    project = tomllib.loads((repository / "pyproject.toml").read_text())
    parts = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    lines = (repository / ".dockerignore").read_text().splitlines()
    kept = [line[1:] for line in lines if line.startswith("!")]

    assert [part for part in parts if not any(fnmatch(part, one) for one in kept)] == []


@pytest.mark.docker
def test_the_image_is_not_root_and_has_the_presets_and_methods(docker):
    listed = docker("run", "--rm", "--network=none", "fedsiege:local", "list", "--json")

    assert json.loads(listed).keys() == names().keys()
    assert set(json.loads(listed)["presets"]) == set(names()["presets"])
    assert {"floral", "flame", "median"} <= set(json.loads(listed)["defenses"])
    assert docker("inspect", "--format={{.Config.User}}", "fedsiege:local").strip() == "10001:10001"


@pytest.mark.docker
def test_the_image_has_bsdtar_and_no_compiler_and_finds_gkes_driver(docker):
    script = "bsdtar --version; command -v gcc; echo $LD_LIBRARY_PATH"

    said = docker(
        "run", "--rm", "--network=none", "--entrypoint=sh", "fedsiege:local", "-c", script
    )

    version, path = said.splitlines()
    assert version.startswith("bsdtar") and path == "/usr/local/nvidia/lib64"


@pytest.mark.docker
def test_a_dependency_that_needs_torch_brings_no_second_copy_of_it(docker):
    words = "--entrypoint=find", "fedsiege:local", "/opt", "-path", "*/site-packages/torch"

    assert len(docker("run", "--rm", "--network=none", *words).splitlines()) == 1


@pytest.mark.docker
@pytest.mark.slow
def test_hdbscan_compiles_as_it_must_on_arm(docker, repository):
    build = "--network=host", "--build-arg=BASE=fedsiege-test-base:2", "--build-arg=COMPILE=1"
    file = f"--file={repository}/deploy/Dockerfile"

    image = docker("build", "--quiet", *build, "--target=wheels", file, repository).strip()

    assert "-linux_" in docker("run", "--rm", "--network=none", image, "ls", "/wheels")
    docker("rmi", image)


def test_a_checkout_on_windows_keeps_the_scripts_line_endings(repository, tmp_path):
    if not (repository / ".git").exists():
        pytest.skip("needs a git checkout")
    checkout = ["git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/"]

    subprocess.run([*checkout, "deploy/as-owner"], cwd=repository, check=True)

    assert b"\r" not in (tmp_path / "deploy/as-owner").read_bytes()
