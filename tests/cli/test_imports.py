"""A hundred containers pay for whatever a client imports."""

import re

TIMED = {"PYTHONPROFILEIMPORTTIME": "1"}


def imported(command):
    return set(re.findall(r"^import time:.*\| +(\S+)$", command.succeeds().output, re.MULTILINE))


def test_the_help_loads_no_library_but_its_own(site):
    modules = imported(site.start("--help", env=TIMED, fresh=True))

    assert "typer" in modules
    assert not modules & {"grpc", "numpy", "psutil", "pydantic", "ruamel.yaml", "torch"}


def test_an_honest_client_loads_nothing_that_only_a_server_or_an_attacker_needs(site):
    token = {"FEDSIEGE_TOKEN": "a token for both sides"}
    words = ("clients.processes=1", "clients.per_round=2", "rounds=1", "attack.fraction=0")
    server = site.server("quickstart", *words, env=token)

    modules = imported(site.client(server, env=token | TIMED, fresh=True))

    assert "fedsiege.core.training" in modules
    rooms = ("attacks", "server", "studies", "tasks.pretrained")
    rooms += ("lab.coalition", "lab.config", "lab.records")
    assert not modules & {*(f"fedsiege.{room}" for room in rooms), "ruamel.yaml", "sklearn"}
