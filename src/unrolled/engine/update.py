"""An optimizer's rule as one fused pass, in place, over a flat array of weights."""

from typing import Any

import numpy as np

from unrolled.cells import Rule
from unrolled.engine.arrays import float_type, shaped
from unrolled.engine.batches import Batch
from unrolled.engine.buffers import Array, address
from unrolled.engine.layout import Place
from unrolled.engine.program import Program
from unrolled.engine.runner import Runner
from unrolled.equations import names
from unrolled.errors import InputError

ONE_ROW = Batch.padded(1, 1)


class Update:
    """`states` holds the rule's running values. Its arrays may be replaced, such as by views of larger ones."""

    def __init__(self, rule: Rule, size: int, dtype: Any = np.float32) -> None:
        self.rule, self.shape, self.dtype = rule, (size,), float_type(dtype)
        self.states = {name: np.zeros(size, dtype) for name in rule.states}
        inputs = ("w", "dw", *(f"{name}_prev" for name in rule.states))
        known = {*inputs, *(equation.name for equation in rule.equations)}
        self._names = tuple(n for n in names(*(equation.expression for equation in rule.equations)) if n not in known)
        program = Program(rule.equations, inputs, outputs=("new_w", *rule.states), scalars=self._names)
        places = {name: Place(index, 0, 1) for index, name in enumerate(self._names)}
        self._runner = Runner(program, dict.fromkeys(inputs, self.shape), places, self.dtype)
        self._scalars = np.zeros(len(self._names), self.dtype)
        self._table = address(self._scalars) + self.dtype.itemsize * np.arange(len(self._names), dtype=np.int64)

    def __call__(self, w: Array, dw: Array, **scalars: float) -> None:
        changed = [w, *(self.states[name] for name in self.rule.states)]
        if any(a.shape != self.shape or a.dtype != self.dtype or not a.flags.carray for a in changed):
            raise InputError(f"The weights and states must be writable, contiguous {self.dtype} of shape {self.shape}.")
        self._scalars[:] = [scalars[name] if name in scalars else self.rule.defaults[name] for name in self._names]
        rows = [array[None] for array in changed]
        arrays = [rows[0], shaped(dw, "dw", self.shape, self.dtype)[None], *rows[1:], *rows]
        self._runner(ONE_ROW, False, address(self._table), 0, arrays, 1)
