"""Many versions of one forecaster, run in a single batched call.

`torch.vmap` cannot map over the weights of torch's fused recurrent layers. So the module is copied
with those written out step by step.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ...core.model import Model
from ...core.tensors import copy_module

_PLAIN = (nn.Linear, nn.ReLU, nn.Tanh, nn.Flatten, nn.Dropout)
_BUILT_IN = "fedsiege.tasks.models."
_KINDS = ("weight_ih", "bias_ih", "weight_hh", "bias_hh")


def can_stack(module: nn.Module) -> bool:
    """Whether it is made only of parts that are known to batch. A user's `forward` may not."""
    return all(map(_batches, module.modules()))


def stacked_outputs(model: Model, vectors: Tensor, inputs: Tensor) -> Tensor:
    """The outputs for normalised inputs under each row of `vectors`, in evaluation mode."""
    module = copy_module(model.module).eval()
    for part in module.modules():
        if isinstance(part, nn.RNNBase):
            part.forward = _unrolled(part)

    def run(vector: Tensor) -> Tensor:
        outputs: Tensor = torch.func.functional_call(module, model.layout.views(vector), inputs)
        return outputs

    with torch.no_grad():
        outputs: Tensor = torch.vmap(run)(vectors)
    return outputs


def _batches(part: nn.Module) -> bool:
    if any(True for _ in part.children()):
        return type(part) is nn.Sequential or type(part).__module__.startswith(_BUILT_IN)
    return type(part) in _PLAIN or _is_simple_recurrent(part)


def _is_simple_recurrent(part: nn.Module) -> bool:
    return (
        isinstance(part, nn.RNNBase)
        and type(part) in (nn.RNN, nn.GRU, nn.LSTM)
        and part.mode != "RNN_RELU"
        and part.batch_first
        and part.bias
        and not (part.bidirectional or part.proj_size)
    )


def _unrolled(body: nn.RNNBase) -> Callable[[Tensor], tuple[Tensor, None]]:
    def forward(inputs: Tensor) -> tuple[Tensor, None]:
        series = inputs.transpose(0, 1)
        for depth in range(body.num_layers):
            w_in, b_in, w_back, b_back = (getattr(body, f"{kind}_l{depth}") for kind in _KINDS)
            state = memory = series.new_zeros(len(inputs), body.hidden_size)
            states = []
            for given in linear(series, w_in, b_in):
                state, memory = _cell(
                    body.mode, given, linear(state, w_back, b_back), state, memory
                )
                states.append(state)
            series = torch.stack(states)
        return series.transpose(0, 1), None

    return forward


def _cell(
    mode: str, given: Tensor, recalled: Tensor, state: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    if mode == "RNN_TANH":
        return (given + recalled).tanh(), memory
    if mode == "GRU":
        reset, update, _ = (given + recalled).sigmoid().chunk(3, -1)
        fresh = (given.chunk(3, -1)[2] + reset * recalled.chunk(3, -1)[2]).tanh()
        return fresh + update * (state - fresh), memory
    admit, forget, fresh, emit = (given + recalled).chunk(4, -1)
    memory = forget.sigmoid() * memory + admit.sigmoid() * fresh.tanh()
    return emit.sigmoid() * memory.tanh(), memory
