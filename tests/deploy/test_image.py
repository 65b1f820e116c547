import json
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
