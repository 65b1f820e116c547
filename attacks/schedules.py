"""Who the attackers are, and in which rounds they act."""

from collections.abc import Sequence

from ..core.errors import InputError
from ..core.packing import State
from ..core.seeds import numpy_generator
from ..core.shares import share_of
from .options import AttackOptions
from .setting import FederationInfo


def choose_attackers(config: AttackOptions, population: int, seed: int) -> tuple[int, ...]:
    """The run's attackers. A larger fraction adds to those of a smaller one, and 0 gives none."""
    if config.fraction == 0:
        return ()
    if config.attackers is not None:
        if outside := [client for client in config.attackers if client >= population]:
            raise InputError(
                f"attack.attackers lists client {outside[0]}, but the ids of {population} clients "
                f"run from 0 to {population - 1}. Remove it, or raise clients.population."
            )
        return config.attackers
    order = numpy_generator(seed, "attackers").permutation(population)
    return tuple(sorted(order[: max(1, share_of(config.fraction, population))].tolist()))


def plan(
    config: AttackOptions,
    round: int,
    sampled: Sequence[int],
    attackers: Sequence[int],
    eligible: Sequence[int],
    seed: int,
    state: State,
) -> tuple[list[int], list[int]]:
    """The clients to invite, and those of them that attack, each in rising order.

    `sampled` is the server's own draw, which stands unless the schedule forces attackers in.
    `eligible` leaves out banned clients. `state` must be kept from round to round.
    """
    schedule, hostile = config.schedule, set(attackers)
    due = config.in_window(round) and (round - config.start) % (schedule.every or 1) == 0
    if not due or state.get("shot", round) != round:
        return sorted(sampled), []

    allowed = set(eligible)
    available = [client for client in attackers if client in allowed]
    if schedule.forcing and available:
        active = _forced(config, round, available, seed)[: len(sampled)]
        spare = numpy_generator(seed, "fill", round).permutation(sorted(allowed)).tolist()
        drawn = set(sampled)
        # Honest clients that the server drew come first. Idle attackers fill in as a last resort.
        spare.sort(key=lambda client: (client in hostile, client not in drawn))
        fill = [client for client in spare if client not in active]
        invited = active + fill[: len(sampled) - len(active)]
    else:
        invited, active = list(sampled), [client for client in sampled if client in hostile]
    if active and schedule.name == "single_shot":
        state["shot"] = round
    return sorted(invited), sorted(active)


def expected_together(config: AttackOptions, scene: FederationInfo) -> float:
    """The mean number of attackers in a round that a given one of them is invited to."""
    count, schedule = len(scene.attackers), config.schedule
    if schedule.forcing:
        forced = {"rotation": 1, "random": schedule.count, "all": count}[schedule.forcing]
        return min(forced, count, scene.per_round)
    return 1 + (count - 1) * (scene.per_round - 1) / max(1, scene.population - 1)


def _forced(config: AttackOptions, round: int, available: list[int], seed: int) -> list[int]:
    schedule = config.schedule
    if schedule.forcing == "all":
        return available
    if schedule.forcing == "rotation":
        return [available[(round - config.start) // (schedule.every or 1) % len(available)]]
    order = numpy_generator(seed, "forced", round).permutation(available)
    return [int(client) for client in order[: schedule.count]]
