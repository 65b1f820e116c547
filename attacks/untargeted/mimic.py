"""Mimic: all attackers copy one honest client, so that its data is over-represented.

Karimireddy et al., ICLR 2022. Designed against the median and Krum on uneven data.

During a warm-up the attackers estimate the direction in which honest updates vary most, and copy
the update that lies farthest along it. After that they keep the same victim in every round in which
they see it, and in other rounds go by the direction.
"""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from ...core.packing import State
from ...core.search import Range
from ...core.seeds import generator
from ..registry import strategy
from ..turn import Turn
from ._informed import Informed, View

_STATE = "mimic"


@strategy("mimic")
class Mimic(Informed):
    search_ranges = {"warm_up": Range(1, 20)}

    warm_up: int = Field(
        10, ge=1, le=1_000_000, description="Attacked rounds spent on choosing the victim."
    )

    def craft(self, view: View, turn: Turn) -> Tensor:
        state = turn.coalition.recall(_STATE) or _first_state(view, turn.setting.scene.seed)
        warming = state["rounds"] < self.warm_up
        if warming:
            state = _learn(state, view)
        row = int((view.rows @ state["direction"].to(view.rows)).argmax())
        if warming or state["victim"] is None:
            state["victim"] = view.clients[row]
            if turn.leads:
                turn.coalition.remember(_STATE, state)
        elif state["victim"] in view.clients:
            row = view.clients.index(state["victim"])
        turn.details["copied"] = (
            "a resample" if view.clients[row] is None else str(view.clients[row])
        )
        return view.rows[row]

    def buffers(self, view: View, crafted: Tensor) -> Tensor:
        assert view.buffers is not None
        return view.buffers[(view.rows == crafted).sum(dim=1).argmax()]


def _first_state(view: View, seed: int) -> State:
    direction = torch.randn(view.rows.shape[1], generator=generator(seed, "mimic"))
    return {"rounds": 0, "direction": normalize(direction, dim=0), "mean": view.mean}


def _learn(state: State, view: View) -> State:
    """One step of streaming power iteration."""
    rounds, direction = state["rounds"] + 1, state["direction"].to(view.rows)
    mean = state["mean"].to(view.rows).lerp(view.mean, 1 / rounds)
    centred = view.rows - mean
    pull = (centred @ direction) @ centred
    if pull.any():
        direction = normalize(direction.lerp(pull / pull.double().norm(), 1 / rounds), dim=0)
    return {"rounds": rounds, "direction": direction, "mean": mean}
