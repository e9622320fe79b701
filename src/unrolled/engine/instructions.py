"""The instructions that plans are made of, other than a cell's own passes. Each takes a context and its record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from unrolled.engine.ir import WORD, Function, Module, Part, Value, Variable
from unrolled.engine.records import Call, Context, Move, Multiply, Outer, Panels, Plan, Span, Stream
from unrolled.engine.target import LINE
from unrolled.engine.tiles import SEGMENT_BYTES, Product, Segment

SMALLEST_FETCHED = 1 << 20  # bytes: a smaller array is likely to be in the cache already


class Frame:
    """The records that an instruction can read."""

    def __init__(self, code: Function) -> None:
        self.code, self.size = code, code.target.vector_bytes
        self.context = code.read(Context, code.arguments[0])
        self.call = code.read(Call, self.context.call)
        self.plan = code.read(Plan, self.call.plan)

    def stream(self, index: Value | int) -> Stream:
        return self.code.read(Stream, self.context.streams + index * (len(Stream._fields) * WORD))

    def parameter(self, index: Value | int) -> Value:
        return self.code.word(self.call.parameters + index * WORD)

    def place(self, row: Value) -> tuple[Value, Value]:
        """The time and the row of the batch that one of the current rows stands for."""
        entry = self.context.table + row * (2 * WORD)
        return self.code.word(entry), self.code.word(entry, 1)

    def vectors(self, length: Value) -> Value:
        return (length + (self.code.target.lanes - 1)) // self.code.target.lanes

    def share(self, count: Value) -> tuple[Value, Value]:
        """This thread's range of `count` things."""
        first, stop = Variable(self.code.integer(0)), Variable(count)
        with self.code.when(self.context.parts > 1):
            first.set(count * self.context.part // self.context.parts)
            stop.set(count * (self.context.part + 1) // self.context.parts)
        return first.get(), stop.get()

    def segments_base(self) -> Value:
        """Of the pair of addresses that a segment chooses from: the chunk's rows, and the step's."""
        return self.code.arguments[0] + Context._fields.index("chunk") * WORD

    @contextmanager
    def lanes(self, move: Move) -> Iterator[tuple[Value, Value, Value]]:
        """For each of this thread's panels that a matrix has lanes in: their offset, their first row, and the room."""
        lanes, (first, stop) = self.code.target.lanes, self.share(move.vectors)
        first, stop = first.at_least(move.start // lanes), stop.at_most(self.vectors(move.start + move.length))
        with self.code.loop(first, stop) as vector:
            skipped = (move.start - vector * lanes).at_least(0)
            offset = move.first + move.size * vector + skipped * self.code.target.element_bytes
            yield offset, vector * lanes + skipped - move.start, lanes - skipped


def multiply(code: Function, frame: Frame, record: Multiply) -> None:
    first, stop = frame.share(record.vectors)
    size, segments = code.integer(frame.size), code.arguments[1] + len(Multiply._fields) * WORD
    stream, (time, row) = frame.stream(record.stream), frame.place(code.integer(0))
    ahead = stream.at(frame.call.reverse.differs(0).choose(time - record.lead, time + record.lead), row)
    in_order = frame.call.order.equals(0) & stream.per_row.equals(record.row_size)
    pace = (in_order & (stream.per_step * frame.call.steps > SMALLEST_FETCHED)).choose(record.pace, 0)
    product = Product(
        rows=frame.context.rows, top=code.integer(0), depth=record.depth, vectors=stop - first,
        bases=frame.segments_base(), a=segments, a_end=segments + record.segments * SEGMENT_BYTES,
        a_depth=code.integer(code.target.element_bytes),
        b=frame.context.packed + record.first + record.size * first, b_depth=size, b_vector=record.size,
        c=frame.context.chunk + record.result + first * size, c_row=frame.plan.chunk_row, c_vector=size,
        accumulate=record.accumulate, ahead=ahead, pace=pace,
    )  # fmt: skip
    # Other cores have just written the operands. Asked for all at once, they arrive in the time that one line takes.
    with code.when(frame.context.parts > 1), code.loop(product.a, product.a_end, SEGMENT_BYTES) as address:
        segment = code.read(Segment, address)
        start = segment.start(product.bases)
        with (
            code.loop(start, start + segment.row * product.rows, segment.row) as row,
            code.loop(0, segment.depth * code.target.element_bytes, LINE) as offset,
        ):
            code.prefetch(row, offset)
    code.call("product", *product)


def outer(code: Function, frame: Frame, record: Outer) -> None:
    first, stop = frame.share(record.vectors)
    size, context, row = code.integer(frame.size), frame.context, frame.plan.chunk_row
    segment = code.scratch(len(Segment._fields))
    code.write(Segment, segment, base=0, offset=record.right, row=code.target.element_bytes, depth=context.rows)
    product = Product(
        rows=record.length, top=code.integer(0), depth=context.rows, vectors=stop - first,
        bases=frame.segments_base(), a=segment, a_end=segment + SEGMENT_BYTES, a_depth=row,
        b=context.chunk + record.left + first * size, b_depth=row, b_vector=size,
        c=context.arena + record.first + record.size * first, c_row=size, c_vector=record.size,
        accumulate=context.summed, ahead=segment, pace=code.integer(0),
    )  # fmt: skip
    code.call("product", *product)


def pack(code: Function, frame: Frame, record: Move) -> None:
    """A thread packs the panels that it would multiply by. It may write past a matrix, so moves run in order."""
    lanes, element = code.target.lanes, code.target.element_bytes
    matrix, packed = frame.parameter(record.parameter) + record.offset, frame.context.packed

    def from_rows() -> None:
        with frame.lanes(record) as (panel, top, room), code.loop(0, record.depth, lanes) as k:
            source = (matrix + record.stride * top + k * element, record.stride, record.length - top, record.depth - k)
            code.call("transpose", *source, packed + panel + k * frame.size, frame.size, lanes, room, 0)

    def from_columns() -> None:
        with code.loop(0, record.depth, lanes) as block, frame.lanes(record) as (panel, top, room):
            source, result = Part(record.length - top), Part(room)
            with code.loop(block, (block + lanes).at_most(record.depth)) as k:
                result.store(source.load(matrix + top * element, record.stride * k), packed + panel, k * frame.size)

    code.either(record.flag.differs(0), from_columns, from_rows)


def clear(code: Function, frame: Frame, record: Panels) -> None:
    """Zero the sums of an arena that had no step to take."""
    with code.when(frame.context.summed.equals(0)):
        code.clear(frame.context.arena + record.first, record.size * record.vectors)


def merge(code: Function, frame: Frame, record: Panels) -> None:
    """Add the other arenas' sums to the first's."""
    plan, (first, stop) = frame.plan, frame.share(record.vectors)
    sums = frame.call.workspace + plan.arena + record.first
    with (
        code.loop(1, plan.team.differs(0).choose(1, frame.context.threads)) as other,
        code.loop(record.size * first, record.size * stop, frame.size) as offset,
    ):
        code.store(code.load(sums, offset) + code.load(sums + plan.arena_size * other, offset), sums, offset)


def unpack(code: Function, frame: Frame, record: Move) -> None:
    """From the first arena's sums to the caller's totals."""
    with frame.lanes(record) as (panel, top, room), code.loop(0, record.depth, code.target.lanes) as k:
        source = (frame.call.workspace + frame.plan.arena + panel + k * frame.size, frame.size, record.depth - k, room)
        result = frame.call.totals + record.offset + record.stride * top + k * code.target.element_bytes
        rows = (record.length - top).at_most(room)
        code.call("transpose", *source, result, record.stride, rows, record.depth - k, record.flag)


def collect(code: Function, frame: Frame, record: Span) -> None:
    """Add up the threads' sums of one vector, into the caller's totals."""
    sums = frame.call.workspace + frame.plan.private + record.offset
    with code.loop(*frame.share(frame.vectors(record.length))) as vector:
        total, offset = Variable(code.real(0)), vector * frame.size
        with code.loop(0, frame.context.threads) as thread:
            total.set(total.get() + code.load(sums + frame.plan.private_size * thread, offset))
        Part(record.length - vector * code.target.lanes).store(total.get(), frame.call.totals + record.outside, offset)


def _each_state_vector(frame: Frame, record: Span, action: Callable[[Part, Value, Value], None]) -> None:
    code, context, stream = frame.code, frame.context, frame.stream(record.outside)
    with code.loop(context.part, context.rows, context.parts) as row:
        inside = context.step + frame.plan.step_row * row + record.offset
        outside = stream.address + stream.per_row * frame.place(row)[1]
        with code.loop(0, record.length, code.target.lanes) as column:
            offset = column * code.target.element_bytes
            action(Part(record.length - column), inside + offset, outside + offset)


def load_state(code: Function, frame: Frame, record: Span) -> None:
    _each_state_vector(frame, record, lambda part, inside, outside: code.store(part.load(outside), inside))


def store_state(code: Function, frame: Frame, record: Span) -> None:
    _each_state_vector(frame, record, lambda part, inside, outside: part.store(code.load(inside), outside))


INSTRUCTIONS: list[tuple[Callable[[Function, Frame, Any], None], type]] = [
    (multiply, Multiply),
    (outer, Outer),
    (pack, Move),
    (unpack, Move),
    (collect, Span),
    (clear, Panels),
    (merge, Panels),
    (load_state, Span),
    (store_state, Span),
]


def emit_instructions(module: Module) -> None:
    for body, record in INSTRUCTIONS:
        code = module.function(body.__name__, 2)
        body(code, Frame(code), code.read(record, code.arguments[1]))
