"""Run a stack of layers and directions, forward and back, on arrays that have been checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from unrolled.engine import buffers
from unrolled.engine.arrays import views
from unrolled.engine.batches import Batch
from unrolled.engine.buffers import Array, address
from unrolled.engine.derive import Source, gradient_of, input_matrices
from unrolled.engine.embedding import Folded, Tokens
from unrolled.engine.runner import Runner
from unrolled.engine.runs import Kernels, Run

SHORT_CALL_ROWS = 256
ROWS_TO_FOLD = 4  # for each row of an embedding


class Weights:
    """Contiguous arrays of the right shapes, in the order of the runs and their cells' files, and their addresses."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = dict(arrays)
        self.table = np.array([address(array) for array in arrays.values()], np.int64)
        self.address = address(self.table)


@dataclass(frozen=True, slots=True)
class Masks:
    """Dropout's masks, already scaled. Either list may be empty."""

    between: Sequence[Array] = ()  # for the output of each layer but the last
    recurrent: Sequence[Array] = ()  # for each run: (batch, size)


NO_MASKS = Masks()


class Tape(NamedTuple):
    """What the backward pass needs from the forward pass."""

    batch: Batch
    weights: Weights
    masks: Masks
    tokens: Tokens | None
    folds: list[Folded]  # of the first layer's runs, if they look their input up
    inputs: list[Array]  # of each layer
    records: list[Array]  # of each run


class Stack:
    def __init__(self, runs: Sequence[Run], dtype: np.dtype[Any]) -> None:
        self.runs, self.dtype = runs, dtype
        self.layers = [[n for n, run in enumerate(runs) if run.depth == depth] for depth in range(runs[-1].depth + 1)]
        self.state_sizes = [runs[0].shapes[state][0] for state in runs[0].cell.states]
        self.output_size = self.state_sizes[0] * len(self.layers[0])
        starting = [runs[0].cell.initial.get(state, 0) for state in runs[0].cell.states]
        self.resting_state = [
            np.full((len(runs), 1, n), v, dtype) for n, v in zip(self.state_sizes, starting, strict=True)
        ]
        self.shapes = {name + run.suffix: run.shapes[name] for run in runs for name in run.cell.parameters}
        *starts, self.size = accumulate(map(math.prod, self.shapes.values()), initial=0)
        self.starts = dict(zip(self.shapes, starts, strict=True))
        counts = list(accumulate((len(run.cell.parameters) for run in runs), initial=0))
        self._tables = [8 * count for count in counts]
        self._totals = [[*starts, self.size][count] for count in counts]
        self._foldable = all(input_matrices(run.cell) for run in runs)
        self._zero = np.zeros((1, 1, max(self.output_size, *self.state_sizes)), dtype)
        self.kernels = cache(lambda index, *variant: Kernels(runs[index], dtype, *variant))

    def _sequence(self, batch: Batch, size: int, zero: bool) -> Array:
        return (buffers.zeros if zero else buffers.empty)((*batch.leading, size), self.dtype)

    def _states(self, batch: Batch) -> list[Array]:
        return [np.empty((len(self.runs), batch.size, size), self.dtype) for size in self.state_sizes]

    def _source(self, tokens: Tokens, batch: Batch) -> Source:
        repays = self._foldable and ROWS_TO_FOLD * len(tokens.embedding) < batch.rows
        # Folding multiplies every row into the weights' gradient, where even an unused NaN would spread.
        return "folded" if repays and np.isfinite(tokens.embedding).all() else "table"

    @cached_property
    def _only_runner(self) -> Runner | None:
        return self.kernels(0, False, "array", True).inference if len(self.runs) == 1 else None

    def infer(
        self, x: Array, first: Sequence[Array], batch: Batch, weights: Weights, threads: int
    ) -> tuple[Array, list[Array]]:
        """`forward` with no options, by the shortest way where the call is so short that the way matters."""
        runner, dtype, size = self._only_runner, self.dtype, batch.size
        if not runner or batch.rows > SHORT_CALL_ROWS or batch.lengths is not None:
            return self.forward(x, first, batch, weights, threads)[:2]
        y = np.empty((batch.steps, size, self.output_size), dtype)
        last = [np.empty((1, size, length), dtype) for length in self.state_sizes]
        runner(batch, self.runs[0].reverse, weights.address, 0, (x, y, *first, *last), threads)
        return y, last

    def forward(
        self,
        x: Array | Tokens,
        first: Sequence[Array],
        batch: Batch,
        weights: Weights,
        threads: int,
        masks: Masks = NO_MASKS,
        keep: bool = False,
        outputs: bool = True,
    ) -> tuple[Array, list[Array], Any]:
        """The output, the last states, and a Tape if one is to be kept.

        States are (runs, batch, size); the first ones may have a batch axis of 1. Without `outputs`, the last layer
        writes every step over the one before.
        """
        tokens, source = None, "array"
        if isinstance(x, Tokens):
            tokens, source, x = x, self._source(x, batch), x.ids[..., None]
        tape = Tape(batch, weights, masks, tokens, [], [], []) if keep else None
        last = self._states(batch)
        for depth, layer in enumerate(self.layers):
            if not outputs and layer is self.layers[-1]:
                y = np.empty((1, batch.size, self.output_size), self.dtype)
            elif depth and not keep and len(layer) == 1 and self._foldable:
                y = x  # a chunk's inputs are copied before its steps run, so its outputs may take their place
            else:
                y = self._sequence(batch, self.output_size, batch.has_padding)
            for index in layer:
                run, kernels = self.runs[index], self.kernels(index, bool(masks.recurrent), source, True)
                inputs, mask = [x], masks.recurrent[index : index + 1]  # a mask is one more state, which never changes
                if tokens and source == "table":
                    inputs = [tokens.embedding[None]]
                elif tokens and source == "folded":
                    folded = Folded(tokens, [weights.arrays[name + run.suffix] for name in kernels.derived.folded])
                    inputs = folded.columns(folded.table)
                    if tape:
                        tape.folds.append(folded)
                own_y = y if index == layer[0] else y[..., self.state_sizes[0] :]
                arrays = [*inputs, own_y, *_from_run(index, first), *mask, *_from_run(index, last), *mask]
                runner = kernels.forward if tape else kernels.inference
                if tape:
                    tape.records.append(buffers.empty((*batch.leading, kernels.tape_length), self.dtype))
                    arrays += tape.records[-1:] if kernels.tape_length else ()
                if source != "array":
                    arrays.append(x)
                runner(batch, run.reverse, weights.address + self._tables[index], 0, arrays, threads)
            if tape:
                tape.inputs.append(x)
            if depth < len(masks.between):
                y *= masks.between[depth]
            x, source = y, "array"
        return x, last, tape

    def backward(
        self, tape: Tape, dy: Array | None, dlast: Sequence[Array | None], input_gradient: bool, threads: int
    ) -> tuple[Array | None, list[Array], Array]:
        """The gradients of the input (or of the embedding), of the first states, and of all parameters end to end."""
        batch, dfirst, flat = tape.batch, self._states(tape.batch), buffers.empty((self.size,), self.dtype)
        for depth in reversed(range(len(self.layers))):
            if dy is not None and depth < len(tape.masks.between):
                dy *= tape.masks.between[depth]
            x, tokens, dx = tape.inputs[depth], None if depth else tape.tokens, None
            source = "array" if not tokens else "folded" if tape.folds else "table"
            wanted = depth > 0 or input_gradient or tape.tokens is not None
            for index in self.layers[depth]:
                run, kernels = self.runs[index], self.kernels(index, bool(tape.masks.recurrent), source, wanted)
                if kernels.idle or not batch.size:
                    flat[self._totals[index] : self._totals[index + 1]] = 0
                written, share = kernels.derived.backward.outputs, None
                arrays = [
                    self._zero
                    if dy is None
                    else dy
                    if index == self.layers[depth][0]
                    else dy[..., self.state_sizes[0] :]
                ]
                if source == "folded":
                    folded, names = tape.folds[index], kernels.derived.folded
                    used = kernels.backward.plan(batch.steps, batch.size, threads).strategy.threads
                    tables = buffers.zeros((used, *folded.table.shape[1:]), self.dtype)
                    parts = zip(names, folded.columns(tables), strict=True)
                    arrays += folded.columns(folded.table) + [a for n, a in parts if gradient_of(f"{n} @ x") in written]
                else:
                    # An embedding's gradient takes nothing from the padding, unless two directions are added first.
                    unread = tokens and len(self.layers[0]) == 1
                    zero = not written or (batch.has_padding and not unread)
                    share = self._sequence(batch, run.input_size, zero) if wanted else None
                    arrays.append(tokens.embedding[None] if tokens else x)
                    arrays += () if share is None or not written else (share,)
                arrays += [self._zero if state is None else state[index] for state in dlast]
                arrays += _from_run(index, dfirst)
                arrays += [tape.records[index]] * bool(kernels.tape_length) + [x] * bool(tokens)
                totals = address(flat) + self._totals[index] * flat.itemsize
                kernels.backward(
                    batch, not run.reverse, tape.weights.address + self._tables[index], totals, arrays, threads
                )
                if source == "folded":
                    (matrices, share), named = folded.gradients(tables), views(flat, self.shapes)
                    for name, matrix in zip(names, matrices, strict=True):
                        named[name + run.suffix][...] = matrix
                dx = share if dx is None or share is None else np.add(dx, share, out=dx)
            dy = dx
        if tape.tokens and not tape.folds and dy is not None:
            dy = tape.tokens.gradient(dy, batch)
        return dy, dfirst, flat


def _from_run(index: int, states: Sequence[Array]) -> Sequence[Array]:
    """A kernel reads a state at its first index, so the first run needs no views."""
    return [state[index] for state in states] if index else states
