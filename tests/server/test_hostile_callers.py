"""Callers outside any task are refused, and the running federation carries on."""

import queue
import socket
import time
import urllib.request
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import psutil
import pytest
from grpc import StatusCode
from raw_client import RawClient, channel_to, status_of, token_for

from fedsiege.core.files import allow_many_open
from fedsiege.proto import PROTOCOL_VERSION
from fedsiege.proto import federation_pb2 as pb
from fedsiege.proto.address import Address
from fedsiege.server.gate import SPARE_CONNECTIONS

SERVICE = "/fedsiege.v1.Federation/"
PAIR = ("clients={population: 2, per_round: 2}", "attack=null", "task.model=cnn_bn")


@pytest.fixture(scope="module")
def running(module_site):
    server = module_site.server(*PAIR, "rounds=100000", "checkpoint_every=null", out="running")

    def unhurried(client, task):
        time.sleep(0.1)
        return client.upload(task)

    server.pair = [RawClient(server.address, place, unhurried).start() for place in range(2)]
    server.until(lambda: server.out.rows("rounds"))
    yield server
    for client in server.pair:
        client.close()


@pytest.fixture
def unharmed(running):
    """The running server, which must go on accepting its own clients after the test."""
    yield running
    done = len(running.out.rows("rounds"))
    running.until(lambda: len(running.out.rows("rounds")) > done + 1)
    assert {row["outcome"] for row in running.out.rows("updates")} == {"accepted"}
    assert "Traceback" not in running.output


def refusal(server, **joining):
    with pytest.raises(grpc.RpcError) as caught:
        RawClient(server.address, **joining)
    return caught.value.details()


def test_another_protocol_version_is_refused_naming_both(unharmed):
    assert f"version 7 and the server version {PROTOCOL_VERSION}" in refusal(unharmed, protocol=7)


def test_a_client_of_another_run_is_refused(unharmed):
    assert "another run" in refusal(unharmed, run="0123456789abcdef")


def test_a_held_id_cannot_be_taken_even_with_a_neighbours_secret(unharmed):
    assert "held by" in refusal(unharmed, worker=0)
    assert "held by" in refusal(unharmed, worker=0, secret=unharmed.pair[1].place.secret)
    assert "no id 2" in refusal(unharmed, worker=2)


def test_garbage_bytes_on_the_socket_are_dropped(unharmed):
    noise = np.random.default_rng(0)
    for preface in (b"", b"GET / HTTP/1.1\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"):
        connection = socket.create_connection(Address.parse(unharmed.address, ""), 60)
        with connection, suppress(ConnectionError):
            connection.sendall(preface + noise.bytes(100_000))
            while connection.recv(1 << 16):
                pass


@pytest.mark.parametrize(
    "message",
    [b"\xff" * 50, pb.JoinRequest(name="x" * 10**6).SerializeToString()],
    ids=["garbage", "huge"],
)
@pytest.mark.parametrize("method", ["Join", "Download"])
def test_an_unreadable_request_is_refused(unharmed, method, message):
    with channel_to(unharmed.address) as channel:
        call = channel.unary_unary(SERVICE + method)
        token = token_for(unharmed.address)
        assert status_of(lambda: call(message, 60, token)) == StatusCode.INVALID_ARGUMENT


def test_only_an_update_may_be_a_large_control_message(unharmed):
    update = pb.WorkerMessage(update=pb.Update(data=bytes(100_000))).SerializeToString()
    report = pb.WorkerMessage(report=pb.Report(error="x" * 100_000)).SerializeToString()

    def answers(*messages):
        spare = RawClient(unharmed.address, name="bulky")
        control = spare.channel.stream_stream(
            SERVICE + "Control", None, pb.ServerMessage.FromString
        )
        sending = queue.SimpleQueue()
        for message in messages:
            sending.put(message)
        replies = control(iter(sending.get, None), 60, spare.identity)
        found = next(
            (reply.received.error for reply in replies if reply.HasField("received")), None
        )
        sending.put(None)
        spare.close()
        return found

    assert "no such task" in answers(update)
    assert answers(update + report, update) is None


def test_a_worker_that_keeps_reconnecting_is_held_off(unharmed):
    spare = RawClient(unharmed.address, name="flapper")
    control = spare.channel.stream_stream(SERVICE + "Control")
    ends = [
        status_of(lambda: list(control(iter([b"\xff" * 50]), 60, spare.identity)))
        for _ in range(60)
    ]
    spare.close()

    assert StatusCode.UNAVAILABLE in ends
    assert len(unharmed.out.rows("events", name="flapper")) <= 2 * (
        60 - ends.count(StatusCode.UNAVAILABLE)
    )


def test_a_flood_of_joins_fills_the_spare_places_and_no_more(unharmed):
    with channel_to(unharmed.address) as channel:
        join = channel.unary_unary(
            SERVICE + "Join", pb.JoinRequest.SerializeToString, pb.JoinReply.FromString
        )
        requests = (pb.JoinRequest(protocol=PROTOCOL_VERSION, name=str(n)) for n in range(500))
        token = token_for(unharmed.address)
        calls = [join.future(request, 120, token) for request in requests]
        places = {call.result().worker for call in calls if call.code() == StatusCode.OK}

    assert places and places <= set(range(2, 18))
    assert sum(call.code() != StatusCode.OK for call in calls) > 400


METHODS = [SERVICE + name for name in ("Join", "Control", "Download", "Upload")]


@pytest.mark.parametrize("method", [*METHODS, "/fedsiege.v1.Coalition/Get"])
@pytest.mark.parametrize(
    "shown", [(), (("token", "guess"),), (("worker", "0"), ("secret", "guess"))], ids=len
)
def test_a_call_with_no_credential_is_refused_before_its_request_comes(unharmed, method, shown):
    withheld = queue.SimpleQueue()
    with channel_to(unharmed.address) as channel:
        call = channel.stream_stream(method)(iter(withheld.get, None), 60, shown)
        assert status_of(lambda: list(call)) == StatusCode.UNAUTHENTICATED
    withheld.put(None)


def test_no_health_call_stays_open(unharmed):
    withheld = queue.SimpleQueue()
    with channel_to(unharmed.address) as channel:
        check, watch = (
            channel.stream_stream(f"/grpc.health.v1.Health/{name}")(iter(withheld.get, None), 60)
            for name in ("Check", "Watch")
        )
        assert len(list(check)) == 1 and watch.code() == StatusCode.UNIMPLEMENTED
    for _ in check, watch:
        withheld.put(None)


@pytest.mark.parametrize(("port", "kept"), [("address", SPARE_CONNECTIONS), ("metrics", 32)])
def test_silent_connections_are_bounded_then_closed_and_a_worker_still_joins(unharmed, port, kept):
    allow_many_open()
    server = psutil.Process(unharmed.pid)
    usual = server.num_fds()
    with ExitStack() as held:
        for _ in range(700 if port == "address" else 100):
            held.enter_context(socket.create_connection(Address.parse(getattr(unharmed, port), "")))
        assert server.num_fds() <= usual + 2 * kept + 2 * 16

        unharmed.until(lambda: server.num_fds() <= usual + kept, timeout=20)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"fedsiege_round" in direct.open(f"http://{unharmed.metrics}/metrics").read()
        with channel_to(unharmed.address) as channel:
            join = channel.unary_unary(SERVICE + "Join", pb.JoinRequest.SerializeToString)
            with pytest.raises(grpc.RpcError, match="version 7"):
                join(pb.JoinRequest(protocol=7), 60, token_for(unharmed.address))
    assert not unharmed.out.rows("events", event="lost", worker=0)
