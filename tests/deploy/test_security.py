"""TLS, client certificates and the join token, between real processes on loopback."""

import socket
import urllib.request

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from fedsiege.core.errors import InputError
from fedsiege.proto.security import Security

TOKEN = "right-3f9c1d7e5b2a"
WRONG = "wrong-8a6e4c2b0d1f"
SMALL = ("rounds=2", "clients.population=3", "clients.per_round=3", "task.model=mlp")


def pair(files):
    return "--tls-cert", files[0], "--tls-key", files[1]


@pytest.fixture(scope="module")
def accepted(authority):
    """A client's TLS flags that the servers here accept."""
    return "--tls-ca", authority.file, *pair(authority.issue("client"))


@pytest.fixture(scope="module")
def server(module_site, authority):
    """It waits for clients that never get in."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        health = f"127.0.0.1:{probe.getsockname()[1]}"
    tls = "--tls-ca", authority.file, *pair(authority.issue("server"))
    server = module_site.server(*SMALL, *tls, "--health", health, env={"FEDSIEGE_TOKEN": TOKEN})
    server.health = health
    return server


@pytest.fixture
def refusal(site, server):
    """A client's one message. It would keep dialling for an hour if it took the cause to pass."""

    def join(*words, token=TOKEN, address=server.address):
        client = site.start(
            "client", "--server", address, "--wait=3600", *words, env={"FEDSIEGE_TOKEN": token}
        )
        message = client.refuses()
        assert client.output == f"error: {message}"
        assert not server.out.rows("events", event="joined")
        for secret in (TOKEN, WRONG):
            assert secret not in client.output + server.output
        return message

    return join


def test_a_wrong_token_is_refused(refusal, accepted):
    assert "join token is wrong" in refusal(*accepted, token=WRONG)


def test_a_missing_token_is_refused(refusal, accepted):
    assert "join token is missing" in refusal(*accepted, token="")


def test_a_plaintext_client_is_refused(refusal):
    assert "requires TLS, and this client is plaintext" in refusal()


def test_a_client_does_not_trust_a_server_of_another_authority(refusal, accepted, other_authority):
    message = refusal(*accepted, "--tls-ca", other_authority.file)

    assert "certificate is not trusted" in message and "the authority that signed it" in message


def test_a_client_does_not_trust_a_certificate_for_another_name(refusal, accepted, server):
    message = refusal(*accepted, address=server.address.replace("127.0.0.1", "localhost"))

    assert "not valid for 'localhost'" in message


def test_a_client_without_a_certificate_is_refused(refusal, authority):
    assert "client certificate is missing" in refusal("--tls-ca", authority.file)


def test_a_client_certificate_of_another_authority_is_refused(refusal, authority, other_authority):
    message = refusal("--tls-ca", authority.file, *pair(other_authority.issue("client")))

    assert "not signed by the server's --tls-ca" in message


def test_an_expired_client_certificate_is_refused(refusal, authority):
    assert "expired" in refusal("--tls-ca", authority.file, *pair(authority.issue("old", days=-1)))


def test_a_tls_client_never_falls_back_to_plaintext(refusal, accepted, server):
    assert "it is plaintext, and this client expects TLS" in refusal(
        *accepted, address=server.health
    )


def test_the_health_port_answers_probes_and_lets_nobody_join(refusal, server):
    with grpc.insecure_channel(server.health, [("grpc.enable_http_proxy", 0)]) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60)

    assert reply.status == health_pb2.HealthCheckResponse.SERVING
    assert "not a fedsiege server's --listen address" in refusal(address=server.health)


def test_a_secured_run_finishes_and_shows_its_token_nowhere(site, authority, accepted):
    token_file = site.folder / "token"
    token_file.write_text(f"{TOKEN}\n")
    tls = "--tls-ca", authority.file, *pair(authority.issue("server"))
    server = site.server(*SMALL, *tls, "--token-file", token_file)
    # A new interpreter, so that the process list shows the command as a shell would start it.
    pool = site.client(
        server, *accepted, "--id=0", "--processes=2", env={"FEDSIEGE_TOKEN": TOKEN}, fresh=True
    )
    pool.until(lambda: len(server.out.rows("events", event="joined")) == 2, "two joins")
    listed = [" ".join(process.cmdline()) for process in pool.family()]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    metrics = direct.open(f"http://{server.metrics}/metrics").read().decode()
    last = site.client(server, *accepted, "--token-file", token_file)

    outputs = [command.succeeds().output for command in (server, pool, last)]

    assert len(server.out.rows("updates", outcome="accepted")) == 2 * 3
    assert len(listed) == 3 and all("--processes=2" in line for line in listed)
    assert TOKEN not in "".join([*outputs, *listed, metrics])
    records = [path for path in server.out.path.rglob("*") if path.is_file()]
    assert records and not [path for path in records if TOKEN.encode() in path.read_bytes()]


@pytest.mark.parametrize("saved", [b"abc", b"abc\n", b"abc\r\n", b"\xef\xbb\xbfabc", b" abc \n\n"])
def test_a_token_file_is_read_as_editors_save_it(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("FEDSIEGE_TOKEN", WRONG)
    (tmp_path / "token").write_bytes(saved)

    assert Security(tmp_path / "token").token == "abc"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"\n", "is empty"),
        (f"{TOKEN}\nmore".encode(), "one line"),
        (TOKEN.encode("utf-16"), "UTF-8"),
        (TOKEN.encode() * 1000, "1,024"),
    ],
    ids=["empty", "two lines", "utf-16", "long"],
)
def test_an_unusable_token_file_is_named_and_not_quoted(saved, cause, tmp_path):
    (tmp_path / "secret").write_bytes(saved)

    with pytest.raises(InputError, match=cause) as refused:
        _ = Security(tmp_path / "secret").token

    assert "secret" in str(refused.value) and TOKEN not in str(refused.value)


def test_unusable_tls_files_are_named(authority, tmp_path):
    certificate, key = authority.issue("one")
    _, other_key = authority.issue("two")
    cases = {
        "go together": Security(tls_cert=certificate),
        "--tls-ca .*absent: No such file": Security(tls_ca=tmp_path / "absent"),
        "--tls-key .*absent: No such file": Security(None, certificate, tmp_path / "absent"),
        "--tls-ca .*one.key holds no certificate": Security(tls_ca=key),
        "two.key is not the key of": Security(None, certificate, other_key),
        "unencrypted PEM": Security(None, key, certificate),
    }
    for cause, security in cases.items():
        with pytest.raises(InputError, match=cause):
            security.ssl_context()
