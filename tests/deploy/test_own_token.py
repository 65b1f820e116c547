"""A server that is given no token makes one, and only the same user's clients find it."""

import os
import signal
import socket

import psutil
import pytest

from fedsiege.core.errors import InputError
from fedsiege.proto import local_token
from fedsiege.proto.address import Address
from fedsiege.proto.security import Security
from fedsiege.server.listener import Network

SMALL = ("clients={population: 2, per_round: 2}", "task.model=mlp", "attack=null")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.delenv("FEDSIEGE_TOKEN", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


def found(host, port=50051):
    return Security().token_for(Address(host, port))


def test_a_client_that_starts_first_joins_and_follows_a_restart_and_a_stranger_cannot(site, state):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    clients = site.start("client", "--server", address, "--processes=2", "--wait=200")
    server = site.server(*SMALL, "rounds=100000", listen=address)
    server.until(lambda: server.out.rows("rounds", round=2))
    (file,) = state.glob("fedsiege/*")
    first = file.read_text().strip()

    stranger = site.client(server, env={"XDG_STATE_HOME": str(site.folder / "another-user")})
    assert "join token is missing" in stranger.refuses()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)

    server.signal(signal.SIGKILL)
    server.wait()
    again = site.server(*SMALL, "rounds=100000", "--resume", listen=address)
    again.until(lambda: again.out.rows("events", event="resumed", workers=2))
    assert len(first) > 40 and file.read_text().strip() != first

    again.signal(signal.SIGTERM)
    again.wait()
    assert not file.exists() and first not in server.output + clients.output


def test_a_token_goes_only_to_the_address_that_it_was_made_for():
    with local_token.offered("mine", Address("127.0.0.1", 50051)):
        assert found("127.0.0.1") == found("localhost") == "mine"
        assert found("127.0.0.1", 50052) == found("127.0.0.2") == found("192.0.2.1") == ""
    assert found("127.0.0.1") == ""


@pytest.mark.parametrize("everywhere", ["0.0.0.0", "::"])
def test_a_server_on_every_interface_is_found_by_this_machines_addresses_alone(everywhere):
    addresses = [one for interface in psutil.net_if_addrs().values() for one in interface]
    own = {one.address for one in addresses if one.family == socket.AF_INET}

    with local_token.offered("mine", Address(everywhere, 50051)):
        assert {found(host) for host in (*own, "::1", everywhere)} == {"mine"}
        assert found("198.51.100.7") == found("2001:db8::1") == ""


def test_a_name_that_also_leads_to_another_host_gets_no_token(monkeypatch):
    with local_token.offered("mine", Address("0.0.0.0", 50051)):
        monkeypatch.setattr(local_token, "_resolved", lambda host: {"127.0.0.1", "198.51.100.7"})
        assert found("both") == ""


def test_a_machine_that_shares_the_home_directory_does_not_take_anothers_token(monkeypatch):
    with local_token.offered("mine", Address("127.0.0.1", 50051)):
        monkeypatch.setattr(socket, "gethostname", lambda: "another-node")
        assert found("127.0.0.1") == ""


def test_the_file_of_a_killed_server_gives_way_to_a_running_ones():
    with local_token.offered("dead", Address("127.0.0.1", 50051)) as stale:
        os.utime(stale, (0, 0))
        with local_token.offered("live", Address("0.0.0.0", 50051)):
            assert found("127.0.0.1") == "live"


def test_a_given_token_comes_first_on_both_sides(monkeypatch):
    monkeypatch.setenv("FEDSIEGE_TOKEN", "given")

    with local_token.offered("mine", Address("127.0.0.1", 50051)):
        assert found("127.0.0.1") == Network().security.token == "given"


def test_only_client_certificates_take_the_place_of_a_token(authority):
    files = authority.issue("alone")

    tokens = {Network(security=one).security.token for one in (Security(), Security(None, *files))}

    assert len(tokens) == 2 and all(tokens)
    assert not Network(security=Security(None, *files, authority.file)).security.token


def test_a_folder_that_cannot_hold_the_token_is_named(state):
    state.touch()

    offer = local_token.offered("mine", Address("127.0.0.1", 50051))
    with pytest.raises(InputError, match="XDG_STATE_HOME"), offer:
        pass


def test_the_simulated_engine_has_nothing_to_serve(site):
    message = site.start("server", "engine=simulated", "--out", "run").refuses()

    assert "fedsiege run" in message and not site.out().path.exists()
