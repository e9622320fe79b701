"""A program bound to its sizes and ready to launch. It trusts its caller: arrays are checked before they get here."""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from unrolled.engine import buffers, strategy
from unrolled.engine.batches import Batch
from unrolled.engine.buffers import Array
from unrolled.engine.layout import Layout, Place
from unrolled.engine.plan import Planned, Planner
from unrolled.engine.program import Program
from unrolled.engine.records import Call
from unrolled.engine.target import target_for
from unrolled.engine.threads import launcher
from unrolled.equations import Shape


class Runner:
    def __init__(
        self, program: Program, shapes: Mapping[str, Shape], places: Mapping[str, Place], dtype: np.dtype[Any]
    ) -> None:
        self.layout = Layout(program, shapes, places, target_for(dtype.itemsize))
        load = self.layout.load()
        self._pack = struct.Struct(f"{len(Call._fields) + len(program.streams)}q").pack
        planned = lru_cache(64)(lambda chosen, layout=self.layout: Planner(layout, chosen).plan())
        self.plan = lru_cache(1024)(lambda steps, batch, threads: planned(strategy.choose(load, steps, batch, threads)))
        self._launch = launcher(self.layout.runtime)

    def __call__(
        self, batch: Batch, reverse: bool, parameters: int, totals: int, arrays: Sequence[Array], threads: int
    ) -> None:
        """`parameters` is the address of a table of addresses. `arrays` are the program's streams.

        Each has at least two axes, of which the last is dense.
        """
        steps, size = batch.steps, batch.size
        if not size:
            return
        planned: Planned = self.plan(steps, size, threads)
        order = lengths = offsets = 0
        if batch.lengths is not None:
            dealt = batch.dealt(planned.strategy.groups)
            order, lengths = map(buffers.address, dealt)
            offsets = 0 if batch.offsets is None else buffers.address(batch.offsets)
        workspace = buffers.workspace(planned.workspace)
        call = self._pack(
            planned.address,
            workspace,
            parameters,
            totals,
            steps,
            size,
            reverse,
            order,
            lengths,
            offsets,
            *map(id, arrays),
        )
        self._launch(call, planned.strategy.threads)
