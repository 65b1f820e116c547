"""A Flower client mod that makes a `ClientApp` attack. It needs `pip install fedsiege[flower]`."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import nn

try:
    from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, MessageType
except ModuleNotFoundError as missing:
    raise ImportError("FlowerAttacker needs Flower: pip install 'fedsiege[flower]'") from missing

from ..core.errors import InputError
from ..core.packing import pack, unpack
from .reply_attack import ReplyAttack, Spec

_STATE = "fedsiege-attacker"


class FlowerAttacker:
    """Lets the app train as it would, and changes the model that it replies with.

    Args:
        strategy: As under `attack.strategy`.
        attacks: Whether a node attacks, given its `Context`. If None, every node does.
        model: Tells parameters from buffers and frozen tensors. It is never changed.
        start: The first round of the attack.
        stop: Its last round.
    """

    def __init__(
        self,
        strategy: Spec | Sequence[Spec],
        *,
        attacks: Callable[[Context], bool] | None = None,
        model: nn.Module | None = None,
        start: int = 1,
        stop: int | None = None,
        seed: int = 0,
    ) -> None:
        if not (attacks is None or callable(attacks)):
            raise InputError(
                "attacks should be a function of a node's Context, such as "
                'lambda context: context.node_config["partition-id"] < 2.'
            )
        self._attack, self._attacks = ReplyAttack(strategy, model, start, stop, seed), attacks
        self._names = [] if model is None else list(model.state_dict())

    def __call__(
        self, message: Message, context: Context, call_next: Callable[[Message, Context], Message]
    ) -> Message:
        trains = message.metadata.message_type.partition(".")[0] == MessageType.TRAIN
        if not trains or (self._attacks and not self._attacks(context)):
            return call_next(message, context)
        state: Any = context.state.config_records.setdefault(_STATE, ConfigRecord())
        told = (record.get("server-round") for record in message.content.config_records.values())
        state["round"] = next(filter(None, told), state.get("round", 0) + 1)
        if not self._attack.config.in_window(state["round"]):
            return call_next(message, context)
        # Read first: the app may consume what it is sent.
        model = self._named(_only_arrays(message, "the server's message"))
        reply = call_next(message, context)
        if reply.has_error():
            return reply
        record = _only_arrays(reply, "the app's reply")
        memory = unpack(state["memory"]) if "memory" in state else {}
        # Flower draws node ids afresh in each simulation, and a partition keeps its number.
        client = int(context.node_config.get("partition-id", context.node_id))
        crafted = self._attack.craft(model, self._named(record), client, state["round"], memory)
        state["memory"] = pack(memory)
        for key, values in zip(list(record), crafted.values(), strict=True):
            record[key] = Array(values.numpy())
        return reply

    def _named(self, record: ArrayRecord) -> dict[str, Any]:
        """A `NumPyClient`'s arrays are only numbered, in the order of the `state_dict`."""
        numbered = len(record) == len(self._names) and all(key.isdecimal() for key in record)
        names = self._names if numbered else list(record)
        return {name: array.numpy() for name, array in zip(names, record.values(), strict=True)}


def _only_arrays(message: Message, whose: str) -> ArrayRecord:
    records = list(message.content.array_records.values())
    if len(records) != 1:
        raise InputError(
            f"{whose} holds {len(records)} ArrayRecords, and FlowerAttacker needs exactly one, "
            "with the model in it."
        )
    return records[0]
