"""Losses over (rows, outputs). Each returns the summed loss and its gradient, and may overwrite the outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Loss = Callable[[Array, NDArray[Any]], tuple[float, Array]]
FLOOR = np.float32(-40)


def cross_entropy(logits: Array, targets: NDArray[np.int32]) -> tuple[float, Array]:
    """Of the softmax, in nats. `targets` holds each row's class."""
    # Each call here is the quickest of its kind on short rows, where max and 2-D indexing take several times as long.
    flat, starts = logits.ravel(), np.arange(0, logits.size, logits.shape[1])
    logits, places = flat.reshape(logits.shape), starts + targets
    logits -= flat[starts + logits.argmax(1)][:, None]
    chosen = flat[places]
    # Probabilities below e^-40 count for nothing, and their subnormal products would be slow.
    np.exp(np.maximum(flat, FLOOR, out=flat), out=flat)
    totals = np.add.reduceat(flat, starts)
    logits /= totals[:, None]
    flat[places] -= 1
    return sum((np.log(totals) - chosen).tolist()), logits


def squared_error(outputs: Array, targets: Array) -> tuple[float, Array]:
    """Averaged over outputs. `targets` is (rows, 2, outputs): the values, then the scale on which each error counts."""
    values, scales, size = targets[:, 0], targets[:, 1], outputs.shape[1]
    errors = (outputs - values) * scales
    return float((errors * errors).sum()) / size, errors * scales * np.float32(2 / size)
