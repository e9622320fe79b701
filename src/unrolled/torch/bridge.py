"""Between tensors and the engine: views of the same memory, and one autograd function for a whole stack."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from unrolled.engine.arrays import as_array
from unrolled.engine.batches import Batch
from unrolled.engine.buffers import Array
from unrolled.engine.runs import Run
from unrolled.engine.stack import NO_MASKS, Masks, Stack, Tape, Weights
from unrolled.errors import InputError
from unrolled.torch.operators import run_stack

DTYPES: dict[torch.dtype, np.dtype[Any]] = {torch.float32: np.dtype(np.float32), torch.float64: np.dtype(np.float64)}
PLAIN = {Tensor, torch.nn.Parameter}
_needs_gradient = attrgetter("requires_grad")


def are_plain(tensors: Sequence[Tensor], dtype: torch.dtype) -> bool:
    for tensor in tensors:  # noqa: SIM110 (a generator takes twice as long)
        if tensor.dtype is not dtype or not tensor.is_cpu or type(tensor) not in PLAIN:
            return False
    return True


class UseError(InputError, RuntimeError):
    """A wrong shape or dtype. torch.nn raises RuntimeError for some of these and ValueError for others."""


class Bridge:
    """`tensors` maps each of the module's parameters to the cell's parameters that are stacked in it."""

    def __init__(self, runs: Sequence[Run], tensors: Mapping[str, tuple[str, ...]], dtype: torch.dtype) -> None:
        self.stack, self.tensors = Stack(runs, DTYPES.get(dtype, DTYPES[torch.float32])), tensors
        parts = [self.stack.shapes[names[0]] for names in tensors.values()]
        self.shapes = [(len(names) * rows, *rest) for names, (rows, *rest) in zip(tensors.values(), parts, strict=True)]
        self.dtype, starts = dtype, [self.stack.starts[names[0]] for names in tensors.values()]
        self.pieces = [(shape, self.stack.dtype.itemsize * n) for shape, n in zip(self.shapes, starts, strict=True)]
        self._known: tuple[list[Any], Weights | None] = [], None

    def parameters(self, module: torch.nn.Module) -> list[Any]:
        try:
            return [*map(module._parameters.__getitem__, self.tensors)]
        except KeyError:  # one is computed, as by weight_norm
            return [getattr(module, name) for name in self.tensors]

    def split(self, parameters: Sequence[Tensor]) -> dict[str, Tensor]:
        pairs = zip(self.tensors.values(), parameters, strict=True)
        return {
            name: part for names, tensor in pairs for name, part in zip(names, tensor.chunk(len(names)), strict=True)
        }

    def weights(self, parameters: Sequence[Tensor]) -> Weights | None:
        """Views, not copies: so they are never stale, and are made again only when a tensor has moved.

        None if the kernels can't read these tensors.
        """
        where = [type(p) in PLAIN and (p.data_ptr(), p.shape, p.is_contiguous()) for p in parameters]
        known_where, weights = self._known
        if where == known_where:
            return weights
        if not are_plain(parameters, self.dtype):
            return None
        for name, parameter, shape in zip(self.tensors, parameters, self.shapes, strict=True):
            if parameter.shape != shape:
                raise UseError(f"{name} has shape {tuple(parameter.shape)}, but {shape} is needed.")
        parts = self.split([parameter.detach().contiguous() for parameter in parameters])
        weights = Weights({name: part.numpy() for name, part in parts.items()})
        if all(parameter.is_contiguous() for parameter in parameters):
            self._known = where, weights
        return weights

    def array(self, tensor: Tensor) -> Array:
        array = tensor.numpy(force=True)
        ready = array.dtype is self.stack.dtype and array.strides[-1] == array.itemsize
        return array if ready else as_array(array, "a tensor", self.stack.dtype)

    def by_kernels(
        self,
        x: Tensor,
        first: Sequence[Tensor],
        parameters: Sequence[Tensor],
        batch: Batch,
        masks: Masks,
        weights: Weights,
    ) -> Iterable[Tensor]:
        if masks is not NO_MASKS or (torch.is_grad_enabled() and any(map(_needs_gradient, (*parameters, x, *first)))):
            return _record(Setting(self, batch, masks, weights, len(first)), x, *first, *parameters)
        states = [*map(self.array, first)] or self.stack.resting_state
        y, last = self.stack.infer(self.array(x), states, batch, weights, torch.get_num_threads())
        return map(torch.from_numpy, (y, *last))

    def by_operators(
        self,
        x: Tensor,
        first: Sequence[Tensor],
        parameters: Sequence[Tensor],
        batch: Batch,
        masks: Masks,
        lengths: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        first = first or [torch.tensor(state).to(x) for state in self.stack.resting_state]
        return run_stack(
            self.stack.runs, self.split(parameters), x, first, batch, masks.between, masks.recurrent, lengths
        )


class Setting(NamedTuple):
    bridge: Bridge
    batch: Batch
    masks: Masks
    weights: Weights
    states: int  # how many of the tensors after x are first states; the rest are parameters


class Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, setting: Setting, x: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        bridge, batch, masks, weights, states = setting
        first = [*map(bridge.array, tensors[:states])] if states else bridge.stack.resting_state
        y, last, tape = bridge.stack.forward(
            bridge.array(x), first, batch, weights, torch.get_num_threads(), masks, True
        )
        # As saved tensors, the tape's arrays are freed after the backward pass, and activation checkpointing sees them.
        ctx.save_for_backward(x, *tensors, *map(torch.from_numpy, tape.inputs[1:] + tape.records))
        ctx.set_materialize_grads(False)
        ctx.setting = setting
        return (*map(torch.from_numpy, (y, *last)),)

    @staticmethod
    def backward(ctx: Any, *arriving: Tensor | None) -> tuple[Tensor | None, ...]:
        bridge, batch, masks, weights, states = setting = ctx.setting
        saved, wanted, stack = ctx.saved_tensors, ctx.needs_input_grad[1:], bridge.stack
        # vmap's gradients have no storage.
        if torch.is_grad_enabled() or False in [g is None or torch._C._has_storage(g) for g in arriving]:
            return None, *_differentiable_gradients(setting, saved[: len(wanted)], wanted, arriving)
        arrays, layers = [*map(bridge.array, saved[:1] + saved[len(wanted) :])], len(stack.layers)
        tape = Tape(batch, weights, masks, None, [], arrays[:layers], arrays[layers:])
        dy, *dlast = [None if gradient is None else bridge.array(gradient) for gradient in arriving]
        dx, dfirst, flat = stack.backward(tape, dy, dlast, wanted[0], torch.get_num_threads())
        gradients = [dx, *dfirst[:states], *[np.ndarray(shape, flat.dtype, flat, at) for shape, at in bridge.pieces]]
        return None, *[torch.from_numpy(g) if want else None for g, want in zip(gradients, wanted, strict=True)]


# Compiled.apply, without its look for function transforms, which never get here.
_record: Callable[..., tuple[Tensor, ...]] = super(torch.autograd.Function, Compiled).apply


def _differentiable_gradients(
    setting: Setting, given: Sequence[Tensor], wanted: Sequence[bool], arriving: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """Run the forward pass again through torch's operators, with the same masks, and let autograd go back."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        given = [tensor.view_as(tensor) for tensor in given]  # one tensor may have been passed twice
        x, first, parameters = given[0], given[1 : 1 + setting.states], given[1 + setting.states :]
        results = setting.bridge.by_operators(x, first, parameters, setting.batch, setting.masks)
    pairs = [(result, g) for result, g in zip(results, arriving, strict=True) if g is not None and result.requires_grad]
    inputs = [tensor for tensor, want in zip(given, wanted, strict=True) if want]
    if not pairs:
        return [None] * len(wanted)
    outputs, seeds = zip(*pairs, strict=True)
    found = iter(torch.autograd.grad(outputs, inputs, seeds, create_graph=create_graph, allow_unused=True))
    return [next(found) if want else None for want in wanted]
