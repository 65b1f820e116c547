"""A round's first wave, with queues in place of connections."""

import asyncio
from unittest.mock import Mock

import pytest
import torch

from fedsiege.federation.admission import Rule
from fedsiege.federation.carried import CarriedStates
from fedsiege.federation.invitation import Invitation
from fedsiege.federation.plan import Broadcast
from fedsiege.federation.round import Round, Terms
from fedsiege.proto import federation_pb2 as pb
from fedsiege.server.dispatch import Dispatcher
from fedsiege.server.exchange import Exchange
from fedsiege.server.roster import Roster, Worker

CLIENTS = 8


async def dispatch(receive, rule, stragglers="cancel"):
    """`receive(exchange, task)` is called as each task is taken off its worker's queue."""
    roster = Roster(b"key", CLIENTS)
    invitations = [Invitation(1, client, client) for client in range(CLIENTS)]
    terms = Terms(rule, race=True, stragglers_finish=stragglers == "finish")
    broadcast = Broadcast(torch.zeros(1), {})
    round = Round(1, invitations, broadcast, torch.empty(CLIENTS, 1), terms, Mock())
    exchange = Exchange(round, roster, 60)

    async def write(worker):
        while message := await worker.outbox.get():
            if (message := pb.ServerMessage.FromString(message)).HasField("task"):
                receive(exchange, message.task.id)

    for id in range(CLIENTS):
        roster.workers[id] = Worker(id, outbox=asyncio.Queue(), ready=True, holds=(id, ""))
    async with asyncio.TaskGroup() as writers:
        for worker in roster.workers.values():
            writers.create_task(write(worker))
        await Dispatcher(exchange, roster, CarriedStates(), dedicated=True).run(60)
        for worker in roster.workers.values():
            worker.disconnect()
    return invitations


def test_a_clients_clock_does_not_run_while_earlier_tasks_are_sent():
    running = []

    def count(exchange, task):
        running.append(sum(i.dispatched is not None for i in exchange.round.invitations))

    asyncio.run(dispatch(count, Rule()))

    assert running == list(range(1, CLIENTS + 1))


@pytest.mark.parametrize(("stragglers", "asked"), [("cancel", 2), ("finish", CLIENTS)])
def test_a_round_won_during_dispatch_asks_the_rest_only_if_they_may_finish(stragglers, asked):
    def answer(exchange, task):
        exchange.received(exchange.by_task[task])

    invitations = asyncio.run(dispatch(answer, Rule(quota=2), stragglers))

    assert [i.outcome for i in invitations] == ["accepted"] * 2 + ["late"] * (CLIENTS - 2)
    assert [i.latency_s is not None for i in invitations] == [n < asked for n in range(CLIENTS)]
