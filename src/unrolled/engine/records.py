"""The tables of 64-bit words through which Python and the compiled code talk. Sizes and offsets are in bytes.

Python fills a record with integers, and the emitter reads the same record as IR values.
"""

from typing import Any, NamedTuple

from unrolled.engine.ir import Value


class Call(NamedTuple):
    """One run. The NumPy arrays follow it: inputs, outputs, first states, last states; then any tape and tokens."""

    plan: Any
    workspace: Any
    parameters: Any  # a table of addresses
    totals: Any
    steps: Any
    batch: Any
    reverse: Any
    order: Any  # position: row of the batch; 0 for the identity
    lengths: Any  # position: length, falling within each group; 0 where all are `steps`
    offsets: Any  # time: first row of a packed batch; 0 for a padded one


class ArrayObject(NamedTuple):
    """What follows the object header of a NumPy array. NumPy's C interface fixes this layout."""

    data: Any
    axes: Any  # in the low half of the word
    shape: Any
    strides: Any


class Stream(NamedTuple):
    """Where an array's vector for each step and row lies. An indexed one is at `thread * per_step + token * per_row`.

    The first axis is time and the last but one is the batch; in packed data they are the same. An axis of length 1
    stands for all.
    """

    address: Any
    per_step: Any
    per_row: Any

    def at(self, step: Value, row: Value) -> Value:
        address: Value = self.address + self.per_step * step + self.per_row * row
        return address


class Plan(NamedTuple):
    """How a run is laid out. The first seven are offsets of instruction lists, which end with a zero.

    An instruction is a function's address, its own size, and a record.
    """

    setup: Any  # once, shared among the threads
    start: Any  # for each group of rows
    before: Any  # for each chunk of steps
    each: Any  # for each step
    after: Any  # for each chunk
    finish: Any  # for each group
    teardown: Any  # once, shared
    groups: Any
    team: Any  # the threads share every instruction, instead of each taking groups of its own
    solo: Any  # but one thread takes the steps alone
    patience: Any  # naps at a chunk's barriers after which the team is not worth keeping
    capacity: Any  # rows in a chunk
    chunk_row: Any
    step_row: Any
    packed_size: Any  # the workspace starts with the packed weights: so far apart for each thread, or 0 for one copy
    arena: Any  # in the workspace, one per team or lone thread: chunk rows, step rows, sums of matrices
    arena_size: Any
    step_offset: Any
    private: Any  # in the workspace, one per thread: sums of vectors, then the driver's tables
    private_size: Any
    table_offset: Any
    streams: Any  # how many


class Meeting(NamedTuple):
    """All that threads share while they run. Steps are counted on from one group to the next."""

    arrivals: Any  # at barriers
    alone_from: Any  # the steps that the first thread of a team takes alone
    alone_until: Any


class Context(NamedTuple):
    """What one thread hands to each instruction."""

    call: Any
    thread: Any
    threads: Any
    meeting: Any
    naps: Any
    part: Any  # this thread's share of the instruction
    parts: Any
    rows: Any
    table: Any  # (time, row of the batch) for each of the rows
    chunk: Any  # the first of the rows, in the chunk: lives until the chunk ends. Segments need `step` next
    step: Any  # the same among the step rows, which hold the states and one step's temporaries
    packed: Any
    arena: Any
    summed: Any  # 0 until a chunk has written the sums of matrices
    streams: Any


class Panels(NamedTuple):
    """A matrix as the tiles read and write it: each panel holds one vector of results for every step of depth."""

    first: Any
    size: Any
    vectors: Any


class Multiply(NamedTuple):
    """result (+)= operands × packed matrices, for all rows. So many `tiles.Segment`s follow."""

    first: Any
    size: Any
    vectors: Any
    result: Any
    accumulate: Any
    depth: Any
    stream: Any  # whose rows for a coming step are fetched meanwhile
    row_size: Any  # if they lie so far apart, and in order
    lead: Any  # in steps
    pace: Any
    segments: Any


class Direct(NamedTuple):
    """result (+)= matrix × operand from the caller's own matrix, where too few rows would repay packing it."""

    operand_in_step: Any
    operand: Any
    operand_row: Any
    depth: Any
    result: Any
    length: Any
    accumulate: Any
    parameter: Any
    offset: Any
    stride: Any


class Outer(NamedTuple):
    """Panels in the arena += outer(left, right), over all rows."""

    first: Any
    size: Any
    vectors: Any
    left: Any
    right: Any
    length: Any


class Move(NamedTuple):
    """Between a caller's matrix and `length` lanes of some panels, from lane `start` on."""

    first: Any
    size: Any
    vectors: Any
    start: Any
    length: Any
    depth: Any
    parameter: Any
    offset: Any
    stride: Any
    flag: Any  # packing: the product is transpose(W) @ v. Unpacking: add to what an earlier move wrote


class Span(NamedTuple):
    """A vector in a step row or among the sums, and the stream or offset in the totals that it goes to or from."""

    offset: Any
    length: Any
    outside: Any
