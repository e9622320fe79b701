"""The pool must reuse memory, but never while any view of it lives."""

import numpy as np

from unrolled.engine import buffers

FLOAT = np.dtype(np.float32)


def test_memory_is_reused_only_after_its_last_view_is_gone():
    pool = buffers.Pool()
    array = pool.take(40_000, (100, 100), FLOAT)
    place, view = buffers.address(array), array[1:].T[::2]
    del array
    other = pool.take(40_000, (100, 100), FLOAT)
    assert not np.shares_memory(view, other)
    del view
    assert buffers.address(pool.take(36_000, (9000,), FLOAT)) == place


def test_the_pool_stays_small():
    pool = buffers.Pool()
    held = [pool.take(400, (100,), FLOAT) for _ in range(3 * buffers.MOST_BUFFERS)]
    assert len({buffers.address(array) for array in held}) == len(held)
    assert len(pool.buffers) <= buffers.MOST_BUFFERS
    del held
    for _ in range(2 * buffers.MOST_IDLE_REQUESTS):
        pool.take(4000, (1000,), FLOAT)
    assert [buffer.size for buffer in pool.buffers] == [4000]
