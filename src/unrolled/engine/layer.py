"""`Layer`: a recurrent layer of any cell, on NumPy arrays."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from unrolled.cells import Cell, find_cell
from unrolled.cells.variants import configured
from unrolled.engine.arrays import as_array, float_type, shaped, views
from unrolled.engine.batches import Batch
from unrolled.engine.buffers import Array
from unrolled.engine.dropout import check_rates, draw_masks
from unrolled.engine.embedding import Tokens
from unrolled.engine.initial import starting_values
from unrolled.engine.runs import plan_runs
from unrolled.engine.stack import NO_MASKS, Masks, Stack, Tape, Weights
from unrolled.engine.threads import get_threads
from unrolled.equations import Shape
from unrolled.errors import InputError, suggestion

State = Array | tuple[Array, ...]


class Recording(NamedTuple):
    """What `Layer.forward` hands to `Layer.backward`. It refers to x and to the parameters, and copies neither."""

    layer: "Layer"
    tape: Tape
    batched: bool


@dataclass(frozen=True)
class Gradients:
    flat: Array  # of all the parameters end to end, in the order of `Layer.parameters`
    x: Array | None
    state: State
    embedding: Array | None
    shapes: Mapping[str, Shape]  # of the parameters

    @cached_property
    def parameters(self) -> dict[str, Array]:
        """Views of `flat`, by name."""
        return views(self.flat, self.shapes)


class Layer:
    """A stack of recurrent layers. The arguments that torch.nn.LSTM has mean what they mean there.

    cell               a Cell, a built-in cell's name, or the path of a cell file
    reverse            one direction, from each sequence's end; outputs stay in the input's order
    reverse_cell       the backward direction's equations, where they differ
    sizes              any sizes that the cell's file names beside `input` and `hidden`
    recurrent_dropout  on the state where it meets a weight, with one mask for each sequence
    forget_bias        the starting bias of the gate that holds the state
    chrono             the longest dependency in steps: memory times start spread evenly up to it
    recurrent_init     "uniform", "orthogonal" or "identity"
    parameters         arrays to adopt, named like `W_xf_l0` and `W_xf_l0_reverse`, instead of drawing new ones
    initial_state      used when a call passes none; its batch axis may be 1

    `layer.parameters` may be changed in place or by assignment: every call reads the weights afresh.
    """

    _last_checked: tuple[Any, Any] = (None, None)

    def __init__(
        self,
        cell: Cell | str | PathLike[str],
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        *,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        reverse: bool = False,
        reverse_cell: Cell | None = None,
        proj_size: int = 0,
        nonlinearity: str = "tanh",
        sizes: Mapping[str, int] | None = None,
        recurrent_dropout: float = 0.0,
        dtype: Any = np.float32,
        seed: int | np.random.Generator | None = None,
        forget_bias: float | None = None,
        chrono: float | None = None,
        recurrent_init: str = "uniform",
        parameters: Mapping[str, Any] | None = None,
        initial_state: Any = None,
    ) -> None:
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.nonlinearity, self.proj_size = bias, batch_first, nonlinearity, proj_size
        self.bidirectional, self.reverse, self.initial_state = bidirectional, reverse, initial_state
        self.dropout, self.recurrent_dropout, self.dtype = dropout, recurrent_dropout, float_type(dtype)
        self.sizes = {**(sizes or {}), **({"projection": proj_size} if proj_size else {})}
        self.cell = configured(find_cell(cell), bias, nonlinearity, bool(proj_size))
        self.reverse_cell = reverse_cell and configured(reverse_cell, bias, nonlinearity, bool(proj_size))
        directions = (
            [(self.cell, False), (self.reverse_cell or self.cell, True)] if bidirectional else [(self.cell, reverse)]
        )
        self.runs = plan_runs(directions, input_size, hidden_size, num_layers, self.sizes)
        check_rates(self.cell, dropout, recurrent_dropout)
        self.rng = np.random.default_rng(seed)
        if parameters is None:
            options = {"forget_bias": forget_bias, "chrono": chrono, "recurrent_init": recurrent_init}
            parameters = {
                name + run.suffix: value
                for run in self.runs
                for name, value in starting_values(run.cell, run.shapes, hidden_size, self.rng, **options).items()
            }
        self.parameters: dict[str, Array] = dict(parameters)
        self._weights = self._adopt()

    def __repr__(self) -> str:
        options = [f"{self.num_layers} layers"] * (self.num_layers > 1)
        options += ["bidirectional"] if self.bidirectional else ["reversed"] * self.reverse
        return f"Layer({', '.join([self.cell.name, f'{self.input_size} → {self.hidden_size}', *options])})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._weights = self._adopt()

    @cached_property
    def _stack(self) -> Stack:
        return Stack(self.runs, self.dtype)

    @property
    def output_size(self) -> int:
        return self._stack.output_size

    def _adopt(self) -> Weights:
        shapes = self._stack.shapes
        for name in self.parameters.keys() - shapes.keys():
            raise InputError(f"This layer has no parameter {name}.{suggestion(name, shapes)}")
        for name, shape in shapes.items():
            if name not in self.parameters:
                raise InputError(f"The parameter {name} is missing.")
            self.parameters[name] = np.ascontiguousarray(shaped(self.parameters[name], name, shape, self.dtype))
        for name in shapes:  # into the engine's order, in which later calls look for changes
            self.parameters[name] = self.parameters.pop(name)
        return Weights(self.parameters)

    def _current_weights(self) -> Weights:
        known = self._weights.arrays.values()
        if len(known) != len(self.parameters) or not all(map(operator.is_, known, self.parameters.values())):
            self._weights = self._adopt()
        return self._weights

    def __call__(self, x: Any, state: Any = None, lengths: Any = None, embedding: Any = None) -> tuple[Array, Any]:
        """Run without dropout, keeping nothing for a backward pass. Pass the returned state back in to stream.

        x is (time, batch, features), or (time, features) for one sequence; with an `embedding` of shape (vocabulary,
        features) it holds tokens and lacks the last axis. A state is (layers × directions, batch, size), or a tuple of
        those where the cell has several. The output is zero past each of the `lengths`.
        """
        weights, first, form = self._current_weights(), state if type(state) is tuple else (state,), None
        # A streamed step takes less time than its checks. Arrays of the same form as the last ones have passed them.
        if lengths is None and embedding is None and state is not None and type(x) is np.ndarray:
            form = [(a.shape, a.strides, a.dtype) for a in (x, *first) if type(a) is np.ndarray], self.batch_first
            known_form, batch = self._last_checked
            if form == known_form and len(first) == len(self.cell.states):
                y, last = self._stack.infer(x, first, batch, weights, get_threads())
                return y, last[0] if len(last) == 1 else tuple(last)
        source, checked, batch, batched = self._read(x, state, lengths, embedding)
        if form and source is x and all(map(operator.is_, first, checked)):
            self._last_checked = form, batch
        y, last, _ = self._stack.forward(source, checked, batch, weights, get_threads())
        return self._outward(y, batched), self._state_outward(last, batched)

    def forward(
        self,
        x: Any,
        state: Any = None,
        lengths: Any = None,
        embedding: Any = None,
        rng: np.random.Generator | None = None,
        outputs: bool = True,
    ) -> tuple[Any, Any, Recording]:
        """Run for training, with dropout drawn from `rng`. With `outputs=False`, y is None and takes no memory."""
        source, first, batch, batched = self._read(x, state, lengths, embedding)
        masks: Masks = NO_MASKS
        if self.dropout or self.recurrent_dropout:
            masks = draw_masks(self._stack, batch, self.dropout, self.recurrent_dropout, rng or self.rng)
        y, last, tape = self._stack.forward(
            source, first, batch, self._current_weights(), get_threads(), masks, True, outputs
        )
        return (
            self._outward(y if outputs else None, batched),
            self._state_outward(last, batched),
            Recording(self, tape, batched),
        )

    def backward(self, tape: Recording, dy: Any = None, dstate: Any = None, input_gradient: bool = True) -> Gradients:
        """Back through time, from the loss's gradients with respect to y and the last state. None stands for zero."""
        if not isinstance(tape, Recording) or tape.layer is not self:
            raise InputError("backward needs the tape that this layer's own forward returned.")
        stack, batch, batched = self._stack, tape.tape.batch, tape.batched
        if dy is not None:
            dy = self._inward(as_array(dy, "dy", self.dtype), batched)
            if dy.shape != (*batch.leading, stack.output_size):
                raise InputError("dy must have the shape of the y that forward returned.")
        dlast = (
            [None] * len(stack.state_sizes) if dstate is None else self._states(dstate, batch.size, batched, "dstate")
        )
        dx, dfirst, flat = stack.backward(tape.tape, dy, dlast, input_gradient, get_threads())
        dx, dembedding = (None, dx) if tape.tape.tokens else (self._outward(dx, batched), None)
        return Gradients(flat, dx, self._state_outward(dfirst, batched), dembedding, stack.shapes)

    def _read(
        self, x: Any, state: Any, lengths: Any, embedding: Any
    ) -> tuple[Array | Tokens, Sequence[Array], Batch, bool]:
        x = as_array(x, "x", self.dtype) if embedding is None else np.asarray(x)[..., None]
        if x.ndim not in (2, 3) or (embedding is None and x.shape[-1] != self.input_size):
            axes, last = (
                "batch, time" if self.batch_first else "time, batch",
                f", {self.input_size}" * (embedding is None),
            )
            raise InputError(
                f"x has shape {x.shape[: x.ndim - (not last)]}, but ({axes}{last}) or (time{last}) is needed."
            )
        batched = x.ndim == 3
        x = self._inward(x, batched)
        batch = Batch.padded(x.shape[0], x.shape[1], lengths)
        if state is not None:
            first = self._states(state, batch.size, batched, "state")
        elif self.initial_state is not None:
            first = self._states(self.initial_state, None, True, "initial_state")
            if any(given.shape[1] not in (1, batch.size) for given in first):
                raise InputError(f"The layer's initial state is for a batch of {first[0].shape[1]}, not {batch.size}.")
        else:
            first = self._stack.resting_state
        if first is not self._stack.resting_state:
            first = [
                rest if given is None else given for given, rest in zip(first, self._stack.resting_state, strict=True)
            ]
        if embedding is not None:
            x = Tokens.checked(x[..., 0], embedding, batch, self.input_size, self.dtype)
        return x, first, batch, batched

    def _states(self, state: Any, batch: int | None, batched: bool, name: str) -> list[Any]:
        """A batch of None stands for any."""
        sizes, runs = self._stack.state_sizes, len(self.runs)
        if len(sizes) == 1 and not (isinstance(state, tuple) and len(state) == 1):
            state = (state,)
        if not isinstance(state, (tuple, list)) or len(state) != len(sizes):
            raise InputError(f"{name} must be a tuple of {len(sizes)} arrays: ({', '.join(self.cell.states)}).")
        arrays = []
        for given, size in zip(state, sizes, strict=True):
            if given is not None:
                given = as_array(given, name, self.dtype)
                rows = given.shape[1] if batch is None and given.ndim == 3 else batch
                if given.shape != (shape := (runs, rows, size) if batched else (runs, size)):
                    raise InputError(f"An array of {name} has shape {given.shape}, but {shape} is needed.")
            arrays.append(given if batched or given is None else given[:, None])
        return arrays

    def _inward(self, sequence: Array, batched: bool) -> Array:
        if sequence.ndim < 2:
            return sequence
        return sequence[:, None] if not batched else sequence.swapaxes(0, 1) if self.batch_first else sequence

    def _outward(self, sequence: Any, batched: bool) -> Any:
        if sequence is None:
            return None
        return sequence[:, 0] if not batched else sequence.swapaxes(0, 1) if self.batch_first else sequence

    def _state_outward(self, states: list[Array], batched: bool) -> State:
        if not batched:
            states = [state[:, 0] for state in states]
        return states[0] if len(states) == 1 else tuple(states)
