"""A torch module whose parameters, gradients and buffers are views into flat vectors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from .columns import empty
from .errors import InputError
from .layout import Layout
from .packing import State
from .seeds import derive, seeded_with
from .task import Task
from .tensors import Slot, base_names, copy_module, hold_frozen_statistics, slots

_Bound = tuple[Slot, Tensor, int]  # with the view that its tensor should be, and the view's address


class Model:
    """Loading, stepping, clipping or masking the module is one operation on one vector.

    A module may move a tensor out of the vector: by assigning to a buffer or to `weight.data`, or
    through cuDNN's `flatten_parameters`. Reading `vector`, `parameters` or `gradient` first brings
    such values back, so ask for them again after a forward pass.

    Attributes:
        tensors: All of the module's tensors by name, saved or not, less a pretrained base's.
    """

    def __init__(
        self, module: nn.Module, device: torch.device | str = "cpu", seed: int = 0
    ) -> None:
        self.module, self.layout, self._seed = module.to(device), Layout.of(module), seed
        self._slots = [slot for slot in slots(module) if slot.name not in base_names(module)]
        self.tensors = {slot.name: slot.tensor for slot in self._slots}
        _require_float32(self.layout, self.tensors)
        hold_frozen_statistics(module)
        travels = {entry.name for entry in self.layout.entries}
        self._outside = [slot for slot in self._slots if slot.name not in travels]
        self._changeable = [s for s in self._outside if not isinstance(s.tensor, nn.Parameter)]
        self._initial = {slot.name: slot.tensor.detach().clone() for slot in self._changeable}
        self._gradient: Tensor | None = None
        self._slopes: list[tuple[Tensor, Tensor]] = []
        self._bind(self.layout.flatten(self.tensors))

    @classmethod
    def initial(cls, task: Task, run_seed: int, device: torch.device | str = "cpu") -> "Model":
        """The model that a run starts from."""
        return cls._built(task, derive(run_seed, "model"), device)

    @classmethod
    def from_blueprint(cls, task: Task, blueprint: State, device: torch.device | str) -> "Model":
        """A copy that equals the original in every tensor, once it has loaded the same vector."""
        model = cls._built(task, blueprint["seed"], device)
        model.load_constants(blueprint["constants"])
        return model

    def blueprint(self) -> State:
        """What another process needs to build a copy. It does not hold the run's seed."""
        return {"seed": self._seed, "constants": self.constants()}

    @property
    def device(self) -> torch.device:
        return self._vector.device

    @property
    def vector(self) -> Tensor:
        """Everything that travels: trainable parameters, then float buffers."""
        self.gather()
        return self._vector

    @vector.setter
    def vector(self, values: Tensor) -> None:
        self.vector.copy_(values)

    @property
    def parameters(self) -> Tensor:
        """The trainable part of `vector`."""
        _gather(self._bound_parameters)
        return self._parameters

    @parameters.setter
    def parameters(self, values: Tensor) -> None:
        self.parameters.copy_(values)

    @property
    def gradient(self) -> Tensor:
        """The flat gradient, which `backward` adds to once `zero_gradient` has been called."""
        _gather(self._bound_parameters)
        if self._gradient is None:
            self._gradient = torch.zeros_like(self._parameters)
            for entry in self.layout.parameters:
                tensor = self.tensors[entry.name]
                tensor.grad = entry.view(self._gradient)
                self._slopes.append((tensor, tensor.grad))
        for tensor, view in self._slopes:
            if (found := tensor.grad) is not view:
                view.zero_() if found is None else view.copy_(found.detach().to_dense())
                tensor.grad = view
        return self._gradient

    def gather(self) -> None:
        """Bring back into the vector whatever the module has moved out of it."""
        _gather(self._bound_parameters)
        _gather(self._bound_buffers)

    def zero_gradient(self) -> None:
        self.gradient.zero_()

    def load(self, vector: Tensor) -> None:
        """Take these values, and undo what training did outside the vector, such as counting."""
        self.vector.copy_(vector)
        self._restore()

    def surrender(self) -> Tensor:
        """Give the vector away. Until the next `load` the model has no values, and no pages."""
        vector = self.vector
        self._bind(empty(len(vector), self.device))
        return vector

    def clone(self) -> "Model":
        self.gather()
        return Model(copy_module(self.module), self.device, self._seed)

    def state_dict(self) -> dict[str, Tensor]:
        """A copy on the CPU that `module.load_state_dict` accepts, less a pretrained base."""
        return {
            name: value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, value in self.saved().items()
        }

    def saved(self) -> dict[str, Tensor]:
        """The tensors of the module's `state_dict` themselves, less a pretrained base's."""
        found, base = self.module.state_dict(keep_vars=True), base_names(self.module)
        shared = {id(value) for name, value in found.items() if name in base}
        return {n: v for n, v in found.items() if isinstance(v, Tensor) and id(v) not in shared}

    def constants(self) -> dict[str, Tensor]:
        """The tensors outside `vector`, saved or not, as they are after a `load`."""
        found = {s.name: self._initial.get(s.name, s.tensor).detach() for s in self._outside}
        return {name: value for name, value in found.items() if _can_be_packed(value)}

    def load_constants(self, constants: Mapping[str, Tensor]) -> None:
        for name, value in constants.items():
            self._initial.get(name, self.tensors[name]).detach().copy_(value)
        self._restore()

    @classmethod
    def _built(cls, task: Task, seed: int, device: torch.device | str) -> "Model":
        with seeded_with(seed):
            return cls(task.build_model(), device, seed)

    def _bind(self, vector: Tensor) -> None:
        self._vector, self._parameters = vector, vector[: self.layout.trainable]
        views = self.layout.views(vector)
        for name, view in views.items():
            self.tensors[name].data = view
        bound = [(s, views[s.name], s.tensor.data_ptr()) for s in self._slots if s.name in views]
        self._bound_parameters = [each for each in bound if each[0].tensor.requires_grad]
        self._bound_buffers = [each for each in bound if not each[0].tensor.requires_grad]

    def _restore(self) -> None:
        for slot in self._changeable:
            slot.holder[slot.key] = slot.tensor
            slot.tensor.data = self._initial[slot.name].clone()


def _gather(bound: Sequence[_Bound]) -> None:
    for slot, view, address in bound:
        found = slot.holder.get(slot.key)
        if found is slot.tensor and found.data_ptr() == address:
            continue
        if not isinstance(found, Tensor) or found.shape != view.shape:
            now = f"the shape {list(found.shape)}" if isinstance(found, Tensor) else "no values"
            raise InputError(
                f"task.model: '{slot.name}' was built with the shape {list(view.shape)}, and has "
                f"{now} after a forward pass. Clients' tensors are averaged, so give it its final "
                "shape when the model is built, or register it with persistent=False."
            )
        view.copy_(found.detach().clone())  # it may be another view of the same memory
        slot.tensor.data, slot.holder[slot.key] = view, slot.tensor


def _require_float32(layout: Layout, tensors: Mapping[str, Tensor]) -> None:
    if not layout.parameters:
        raise InputError("task.model: it has no trainable parameter. Unfreeze at least one.")
    for entry in layout.parameters:
        if (dtype := tensors[entry.name].dtype) != torch.float32:
            remedy = (
                "Keep its two parts as reals, and join them with torch.view_as_complex."
                if dtype.is_complex
                else "Call .float() on the model; training.mixed_precision computes in bfloat16."
            )
            raise InputError(
                f"task.model: '{entry.name}' is {str(dtype).removeprefix('torch.')}, and trainable "
                f"parameters must be float32. {remedy}"
            )


def _can_be_packed(tensor: Tensor) -> bool:
    """Any other is the same in every copy through the seed alone."""
    return tensor.layout == torch.strided and not tensor.is_complex()
