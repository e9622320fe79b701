"""The forward pass that all the modules share: torch.nn's calling conventions on the engine."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx import Proxy
from torch.nn.utils.rnn import PackedSequence

from unrolled.engine.batches import Batch
from unrolled.engine.dropout import draw_masks
from unrolled.engine.initial import special_values
from unrolled.engine.runs import Run
from unrolled.engine.stack import NO_MASKS
from unrolled.torch.bridge import DTYPES, Bridge, UseError, are_plain


def generator() -> np.random.Generator:
    """Seeded from torch's generator, so that torch.manual_seed and activation checkpointing govern it."""
    return np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))


def kernels_apply(x: Tensor, first: Sequence[Tensor]) -> bool:
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0 or torch._C._is_tracing():
        return False
    return x.dtype in DTYPES and are_plain((x, *first), x.dtype)


class Engine(torch.nn.Module):
    """A subclass says what it runs through `layout`, and may have a forward pass of torch's own to fall back on."""

    input_size: int
    batch_first: bool
    dropout: float
    recurrent_dropout: float = 0.0
    initialisation: Mapping[str, Any] = {}
    _bridges: Mapping[torch.dtype, Bridge] = {}

    def layout(self) -> tuple[Sequence[Run], Mapping[str, tuple[str, ...]]]:
        """The runs, and for each of the module's parameters the cell's parameters that are stacked in it."""
        raise NotImplementedError

    def has_native_forward(self) -> bool:
        return False

    def bridge(self, dtype: torch.dtype) -> Bridge:
        if dtype not in self._bridges:
            self._bridges = {**self._bridges, dtype: Bridge(*self.layout(), dtype)}
        return self._bridges[dtype]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_bridges"}

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        self.__dict__.pop("_bridges", None)  # their views would keep the old weights in memory
        return super()._apply(*arguments, **options)

    def set_special_values(self) -> None:
        """Apply the cell's own starting values and the initialisation options, on top of the uniform draw."""
        bridge = self.bridge(torch.float32)
        # The same seed must leave torch's generator where torch.nn leaves it, unless an option needs random numbers.
        rng = generator() if self.initialisation else np.random.default_rng(0)
        with torch.no_grad():
            parts = bridge.split([getattr(self, name) for name in bridge.tensors])
            for run in bridge.stack.runs:
                for name, value in special_values(run.cell, run.shapes, rng, **self.initialisation).items():
                    parts[name + run.suffix].copy_(torch.from_numpy(value))
                    if self.has_native_forward() and name.startswith("b_"):  # PyTorch's second bias
                        parts[f"b_h{name[2:]}{run.suffix}"].zero_()

    def forward(self, input: Any, hx: Any = None, lengths: Any = None) -> tuple[Any, Any]:
        """As in torch.nn. With `lengths`, the output is zero past each end and the state is that at the end."""
        # torch.compile must not trace the engine's Python. Shielding it imports the compiler, which takes a second.
        if "torch._dynamo" in sys.modules:
            return _shielded_forward(self, input, hx, lengths)
        return self._forward(input, hx, lengths)

    def _forward(self, input: Any, hx: Any, lengths: Any) -> tuple[Any, Any]:
        x, packed = input, False
        if type(input) is not Tensor:
            if isinstance(input, Proxy):  # like torch.nn's layers, this is one node of a torch.fx graph
                path = input.tracer.path_of_module(self)  # type: ignore[attr-defined]
                return input.tracer.create_proxy("call_module", path, (input, hx, lengths), {})  # type: ignore[return-value]
            packed = isinstance(input, PackedSequence)
            if not isinstance(x := input.data if packed else input, Tensor):
                raise TypeError("The input must be a tensor or a PackedSequence.")
        first = () if hx is None else (hx,) if isinstance(hx, Tensor) else hx
        if hx is not None and not (isinstance(first, (tuple, list)) and all(map(torch.is_tensor, first))):
            raise TypeError("hx must be a tensor or a tuple of tensors.")
        bridge = self.bridge(x.dtype)
        parameters = bridge.parameters(self)
        weights = bridge.weights(parameters) if kernels_apply(x, first) else None
        recurrent_dropout = self.recurrent_dropout if self.training else 0.0
        live_lengths = None
        if not weights:
            if self.has_native_forward() and lengths is None and not recurrent_dropout:
                return super().forward(input, hx)  # type: ignore[no-any-return]
            if any(t.dtype != x.dtype for t in (*first, *parameters)) and not torch.is_autocast_enabled(x.device.type):
                raise UseError(f"The input is {x.dtype}. The states and the weights must have that dtype too.")
            # In a recorded graph, lengths must stay a tensor: as numbers they would be fixed at the example's.
            recorded = torch._C._is_tracing() or torch.compiler.is_exporting()
            if recorded and packed:
                raise UseError(
                    "This layer can't be traced on a PackedSequence. Pass padded input and a tensor of lengths."
                )
            if recorded and isinstance(lengths, Tensor):
                live_lengths, lengths = lengths, None

        x, batch, batched = self._sequence(input, x, lengths)
        if hx is not None:
            first = self._states(first, bridge, batch.size, batched)
            if packed and input.sorted_indices is not None:
                first = [state.index_select(1, input.sorted_indices) for state in first]
        masks = NO_MASKS
        if recurrent_dropout or (self.dropout and self.training and len(bridge.stack.layers) > 1):
            masks = draw_masks(bridge.stack, batch, self.dropout, recurrent_dropout, generator())

        y: Any
        if weights:
            y, *last = bridge.by_kernels(x, first, parameters, batch, masks, weights)
        else:
            y, *last = bridge.by_operators(x, first, parameters, batch, masks, live_lengths)

        if packed:
            y = PackedSequence(y, input.batch_sizes, input.sorted_indices, input.unsorted_indices)
            if input.unsorted_indices is not None:
                last = [state.index_select(1, input.unsorted_indices) for state in last]
        elif not batched:
            y, last = y.squeeze(1), [state.squeeze(1) for state in last]
        elif self.batch_first:
            y = y.transpose(0, 1)
        return y, last[0] if len(last) == 1 else tuple(last)

    def _sequence(self, input: Any, x: Tensor, lengths: Any) -> tuple[Tensor, Batch, bool]:
        """The data with time first, its steps and rows, and whether it came with a batch axis."""
        packed, shape = input is not x, x.shape
        batched = len(shape) == 3 and not packed
        if not batched and len(shape) != 2:
            raise UseError(f"Expected the input to be {'2D' if packed else '2D or 3D'}, got {len(shape)}D instead.")
        if shape[-1] != self.input_size:
            raise UseError(f"input.size(-1) must be equal to input_size. Expected {self.input_size}, got {shape[-1]}.")
        if packed:
            if lengths is not None:
                raise UseError("A PackedSequence carries its own lengths. Leave `lengths` out.")
            return x, Batch.packed(input.batch_sizes.numpy(), shape[0]), True
        if not batched or self.batch_first:
            x = x.transpose(0, 1) if batched else x.unsqueeze(1)
            shape = x.shape
        if not shape[0]:
            raise UseError("Expected the sequence length to be larger than 0.")
        if lengths is not None and isinstance(lengths, Tensor):
            lengths = lengths.tolist()
        return x, Batch.padded(shape[0], shape[1], lengths), batched

    def _states(self, first: Sequence[Tensor], bridge: Bridge, batch: int, batched: bool) -> Sequence[Tensor]:
        runs, sizes = bridge.stack.runs, bridge.stack.state_sizes
        if len(first) != len(sizes):
            raise UseError(f"hx must hold {len(sizes)} tensors, ({', '.join(runs[0].cell.states)}), not {len(first)}.")
        for index, (state, size) in enumerate(zip(first, sizes, strict=True)):
            if state.shape != (shape := (len(runs), batch, size) if batched else (len(runs), size)):
                raise UseError(
                    f"Expected hidden{f'[{index}]' * (len(sizes) > 1)} size {shape}, got {tuple(state.shape)}."
                )
        return first if batched else [state.unsqueeze(1) for state in first]


# Unlike torch.compiler.disable, this imports nothing until it is called.
_shielded_forward: Callable[..., tuple[Any, Any]] = torch._compile._disable_dynamo(Engine._forward)
