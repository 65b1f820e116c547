"""The asynchronous server's bookkeeping, with made-up durations and no training."""

import heapq
import random
from collections import defaultdict
from itertools import pairwise
from statistics import fmean

import pytest
import torch

from fedsiege.federation.asynchronous import Asynchronous
from fedsiege.federation.buffer import Buffer
from fedsiege.federation.plan import Broadcast


class Deaf:
    def settled(self, client, update):
        pass

    def closed(self):
        pass


def play(steps, population, duration, **settings):
    """Each step's batch. Version n's vector is [n]."""
    buffer, arrivals, now = Buffer(Asynchronous(**settings), population, seed=0), [], 0.0
    for number in range(1, steps + 1):
        for task in buffer.publish(number, Broadcast(torch.tensor([number]), {}), (), now):
            task.call_off(buffer.stale_reason, now)
            buffer.ended(task, now)
        while (batch := buffer.take(now)) is None:
            for client in buffer.draw(now):
                task = buffer.dispatch(client, b"", Deaf(), now)
                task.dispatched(client, now)
                heapq.heappush(arrivals, (now + duration(client), client, task.number, task))
            now, client, _, task = heapq.heappop(arrivals)
            if not task.closed:
                task.arrived(client, now)
                buffer.ended(task, now)
        yield batch


@pytest.mark.parametrize(("places", "size"), [(100, 10), (20, 10), (10, 1), (7, 3)])
def test_mean_staleness_tends_to_the_others_at_work_over_the_buffer(places, size):
    draw = random.Random(0)
    batches = play(
        6000 // size, 1000, lambda _: draw.lognormvariate(0, 0.8), buffer=size, concurrency=places
    )
    ages = [b.number - a.invitation.round for b in batches for a in b.arrivals][1000:]

    assert fmean(ages) == pytest.approx((places - 1) / size, rel=0.02)


def test_an_update_keeps_the_model_that_its_client_was_sent():
    for batch in play(50, 9, lambda client: 1 + client, buffer=2, concurrency=6):
        assert all(a.base.item() == a.invitation.round for a in batch.arrivals)


def test_a_task_is_called_off_as_soon_as_it_is_certain_to_be_too_old():
    settings = {"buffer": 1, "concurrency": 3, "max_staleness": 4}
    batches = list(play(6, 3, lambda client: [1, 1.1, 100][client], **settings))

    late = [(b.number, i.client, i.left_out) for b in batches for i in b.invitations if i.left_out]
    assert late == [(6, 2, "stale")]


@pytest.mark.parametrize("cooldown", [0, 3])
def test_however_fast_a_client_has_one_row_in_a_step_and_then_cools_down(cooldown):
    random.seed(0)
    settings, steps = {"buffer": 2, "concurrency": 10, "cooldown": cooldown}, defaultdict(list)
    for batch in play(40, 10, lambda client: random.uniform(1, 2) if client else 1e-6, **settings):
        for arrival in batch.arrivals:
            steps[arrival.invitation.client].append(batch.number)

    assert min(b - a for a, b in pairwise(steps[0])) == 1 + cooldown
