"""Updates to a large embedding that visit only the rows in the batch, so that their cost does not grow with it.

As in PyTorch's SparseAdam, a row's momentum waits until its token next occurs.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unrolled.cells import Rule
from unrolled.engine import Update
from unrolled.equations import parse_equations
from unrolled.training.losses import Array

FEWEST_ROWS = 1000  # below this, one pass over the whole embedding is as quick

# An idle row's average still closes in on it. Since the row's last visit, their distance has shrunk by `faded`.
AVERAGING = parse_equations("""
caught_up = w + faded * (average_prev - w)
average = caught_up + share * (new_w - caught_up)
""")


class Excerpt(NamedTuple):
    rows: NDArray[np.int64]  # that a batch uses
    tokens: NDArray[np.intp]  # the batch's, renumbered
    embedding: Array


class SparseUpdate:
    def __init__(self, rule: Rule, embedding: Array, states: Mapping[str, Array]) -> None:
        """`states` are flat. If one is an "average", it follows the weights."""
        self.embedding, tables = embedding, {name: state.reshape(embedding.shape) for name, state in states.items()}
        self.average = tables.get("average")
        if self.average is not None:
            rule = replace(rule, equations=(*rule.equations, *AVERAGING), states=(*rule.states, "average"))
        self.update = Update(rule, embedding, tables, by_row=["faded"] * (self.average is not None))
        self.shrunk, self.visited = 0.0, np.zeros(len(embedding))  # logarithms: now, and at each row's last visit
        self.numbers = np.zeros(len(embedding), np.intp)

    def excerpt(self, tokens: NDArray[Any]) -> Excerpt:
        """Without sorting: of the places where a token occurs, one is left in the table."""
        tokens, numbers = tokens.astype(np.int64), self.numbers
        numbers[tokens] = places = np.arange(tokens.size).reshape(tokens.shape)
        rows = tokens[numbers[tokens] == places]
        numbers[rows] = np.arange(len(rows))
        return Excerpt(rows, numbers[tokens], self.embedding.take(rows, 0))

    def __call__(self, rows: NDArray[np.int64], gradient: Array, scalars: Mapping[str, Any]) -> None:
        if self.average is not None:
            scalars = {**scalars, "faded": self._faded(self.visited[rows])}
            self.shrunk += math.log1p(-scalars["share"]) if scalars["share"] < 1 else 0
            self.visited[rows] = self.shrunk
        self.update(gradient.reshape(len(rows), -1), scalars, rows)

    def _faded(self, visited: NDArray[np.float64]) -> Array:
        return np.exp((self.shrunk - visited).astype(np.float32))

    def settle(self) -> None:
        """Bring every row's average up to date."""
        if self.average is not None:
            self.average += (self.embedding - self.average) * (1 - self._faded(self.visited))[:, None]
            self.shrunk = self.visited[:] = 0.0
