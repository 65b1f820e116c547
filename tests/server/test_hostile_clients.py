"""Clients that break the protocol are refused or contained, and honest ones carry on."""

import hashlib
import itertools

import numpy as np
import pytest
import safetensors.torch
from grpc import StatusCode
from raw_client import RawClient, chunks_of, status_of

from fedsiege.proto import federation_pb2 as pb

DEADLINE, ROUNDS, HONEST = 4, 2, 2
SERVICE = "/fedsiege.v1.Federation/"


def claiming(**claims):
    return lambda client, task: client.upload(task, **claims)


def sending(values):
    return lambda client, task: client.upload(task, chunks_of(values(task.values)))


def endless(client, task):
    return client.upload(task, itertools.repeat(pb.Chunk(data=bytes(4096)), 100_000))


def trickled(client, task):
    def drops():
        while not client.cancelled(task, 0.05):
            yield pb.Chunk(data=b"\0")

    return client.upload(task, drops())


def nan_across_chunks(client, task):
    data = np.append(np.zeros(task.values - 1), np.nan).astype("<f4").tobytes()
    return client.upload(task, [pb.Chunk(data=data[:-1]), pb.Chunk(data=data[-1:])])


def garbage_upload(client, task):
    call = client.channel.stream_unary(SERVICE + "Upload")
    return status_of(lambda: call(iter([b"\xff" * 99]), metadata=client.metadata(task)))


def oversized_message(client, task):
    client.upload(task, [pb.Chunk(data=bytes(5 << 20))])


def inline(values, **claims):
    return lambda client, task: bool(client.upload_inline(task, values(task.values), **claims))


def repeated(client, task):
    assert client.upload(task) == StatusCode.OK
    return client.upload(task, chunks_of(np.full(task.values, np.nan)))


def last_rounds_task(client, task):
    return client.upload(client.tasks[-2] if task.round > 1 else pb.Task(id=7, values=1))


def anothers_id(client, task):
    return client.upload(task, identity=(("worker", "0"), ("secret", client.place.secret)))


def anothers_brief(client, task):
    return client.fetch(item=pb.BRIEF, client=0)


def download_never_read(client, task):
    client.unread = [client.download(task=task.id) for _ in range(12)]
    client.cancelled(task)


def wrong_state(client, task):
    client.upload(task, state_follows=hashlib.sha256(b"promised").hexdigest())
    return client.upload(task, [pb.Chunk(data=b"delivered")], item=pb.STATE)


def absurd_figures(client, task):
    status = client.upload(task)
    figures = {"train_s": 1e308, "upload_s": 1e308, "run_queue_s": -1.0, "cpu_s": float("nan")}
    labels = {"download_s": "<script>alert(1)</script>", "gpu": "\x1b[2J" * 500}
    many = {f"x{number}": 1.0 for number in range(1000)}
    client.send(report=pb.Report(task=task.id, figures=figures | many, labels=labels))
    return status


def chatter(client, task):
    for _ in range(500):
        client.send(waiting=pb.Waiting(task=task.id))
    return client.upload(task)


INVALID = ("invalid", StatusCode.INVALID_ARGUMENT)
MISDEEDS = {
    "short": (sending(lambda n: np.zeros(n - 1)), *INVALID, "wrong size"),
    "long": (sending(lambda n: np.zeros(n + 1)), *INVALID, "wrong size"),
    "empty": (sending(lambda n: []), *INVALID, "wrong size"),
    "inline": (inline(np.zeros), "accepted", False, ""),
    "inline but long": (inline(lambda n: np.zeros(n + 1)), "invalid", True, "wrong size"),
    "inline but empty": (inline(lambda n: []), "invalid", True, "empty chunk"),
    "inline nan": (inline(lambda n: np.full(n, np.nan)), "invalid", True, "not finite"),
    "inline for another": (inline(np.zeros, client=0), "invalid", True, "from client 0"),
    "endless": (endless, *INVALID, "wrong size"),
    "nan": (sending(lambda n: np.full(n, np.nan)), *INVALID, "not finite"),
    "infinity": (sending(lambda n: np.full(n, -np.inf)), *INVALID, "not finite"),
    "nan across chunks": (nan_across_chunks, *INVALID, "not finite"),
    "garbage": (garbage_upload, *INVALID, "not a Chunk"),
    "stale round": (claiming(round=0), *INVALID, "for round 0"),
    "future round": (claiming(round=99), *INVALID, "for round 99"),
    "another client": (claiming(client=0), *INVALID, "from client 0"),
    "no samples": (claiming(num_examples=0), *INVALID, "0 samples"),
    "negative samples": (claiming(num_examples=-5), *INVALID, "-5 samples"),
    "huge samples": (claiming(num_examples=2**62), *INVALID, "samples"),
    "huge steps": (claiming(steps=2**62), *INVALID, "steps"),
    "oversized message": (oversized_message, None, None, ""),
    "trickled": (trickled, "late", StatusCode.ABORTED, "deadline"),
    "download never read": (download_never_read, "late", None, "deadline"),
    "repeated": (repeated, "accepted", StatusCode.ALREADY_EXISTS, ""),
    "last round's task": (last_rounds_task, "lost", StatusCode.NOT_FOUND, "without an update"),
    "another's id": (anothers_id, "lost", StatusCode.UNAUTHENTICATED, "without an update"),
    "another's brief": (anothers_brief, "lost", StatusCode.PERMISSION_DENIED, "without an update"),
    "wrong state": (wrong_state, "lost", StatusCode.INVALID_ARGUMENT, "carried state"),
    "absurd figures": (absurd_figures, "accepted", StatusCode.OK, ""),
    "chatter": (chatter, "accepted", StatusCode.OK, ""),
    "1e38": (sending(lambda n: np.full(n, 1e38)), "accepted", StatusCode.OK, ""),
}


@pytest.fixture(scope="module")
def siege(module_site):
    size = HONEST + len(MISDEEDS)
    server = module_site.server(
        f"rounds={ROUNDS}",
        f"clients={{population: {size}, per_round: {size}}}",
        f"admission.deadline={DEADLINE}s",
        *("attack=null", "task.model=cnn_bn", "defense=median", "report=true"),
    )
    module_site.client(server, "--id", 0, "--processes", HONEST)
    server.hostile = {
        name: RawClient(server.address, place, MISDEEDS[name][0]).start()
        for place, name in enumerate(MISDEEDS, HONEST)
    }
    yield server.succeeds()
    for client in server.hostile.values():
        client.close()


@pytest.mark.parametrize("name", MISDEEDS)
def test_each_misdeed_has_its_outcome(siege, name):
    client, (_, outcome, status, reason) = siege.hostile[name], MISDEEDS[name]
    rows = siege.out.rows("updates", client=client.place.worker)

    assert len(rows) == ROUNDS
    for row in rows:
        assert row["outcome"] == outcome if outcome else row["outcome"] in ("invalid", "lost")
        assert reason in (row["reason"] or "")
    assert client.results[1] == status or (name, client.results[1]) == (
        "trickled",
        StatusCode.NOT_FOUND,
    )


def test_honest_clients_keep_their_rounds(siege):
    honest = [row for row in siege.out.rows("updates") if row["client"] < HONEST]
    model = safetensors.torch.load(siege.out.model)

    assert [row["outcome"] for row in honest] == ["accepted"] * HONEST * ROUNDS
    assert all(row["duration_s"] < DEADLINE + 1 for row in siege.out.rows("rounds"))
    assert all(tensor.abs().max() < 1e3 for tensor in model.values())
    assert "Traceback" not in siege.output and "Warning" not in siege.output


def test_absurd_figures_are_cut_down_and_stay_text(siege):
    place = siege.hostile["absurd figures"].place.worker
    reported = siege.out.rows("updates", client=place)[0]["self_reported"]

    assert len(reported) <= 128 and not {"cpu_s", "train_s"} & reported.keys()
    assert len(reported["gpu"]) <= 500 and "\x1b" not in reported["gpu"]
    assert "<script>alert" not in (siege.out.path / "report.html").read_text()


PAIR = ("clients={population: 2, per_round: 2}", "attack=null", "task.model=cnn_bn")


def test_only_a_worker_that_has_reported_gets_the_model_inline(site):
    def unanswered(client, task):
        if task.round == 1:
            assert client.models.get(timeout=60) == client.fetch(task=task.id)
        client.upload(task)
        client.over.wait(60)

    server = site.server(*PAIR, "rounds=2")
    asks = RawClient(server.address, 0, unanswered).start()
    plain = RawClient(server.address, 1).start()
    server.succeeds()

    assert [task.inline for task in asks.tasks] == [True, False]
    assert [task.inline for task in plain.tasks] == [True, True]
    assert {row["outcome"] for row in server.out.rows("updates")} == {"accepted"}


def test_a_negative_variance_never_reaches_the_model(site, scripted):
    def negative_variances(client, task):
        update = np.zeros(task.values)
        update[client.layout.trainable :] = -1e6
        return client.upload(task, chunks_of(update))

    server = site.server(*PAIR, "rounds=2")
    scripted(server, None, negative_variances)
    model = safetensors.torch.load(server.succeeds().out.model)

    assert min(v.min() for name, v in model.items() if name.endswith("running_var")) == 0


def test_a_model_wrecked_by_huge_updates_is_reported_as_diverged(site, scripted):
    server = site.server(*PAIR, "rounds=5", "attack={fraction: 0.5, start: 1}", "report=true")
    scripted(server, *[sending(lambda n: np.full(n, 1e38))] * 2)
    summary = server.succeeds().out.summary

    assert summary["diverged"] and summary["discarded_rounds"] > 0
    assert summary["asr"] is summary["asr_during"] is summary["accuracy"] is None
    assert all(t.isfinite().all() for t in safetensors.torch.load(server.out.model).values())
    assert "Diverged" in server.output
