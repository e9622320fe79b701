"""Matrix products in register tiles, and the transposes that feed them. Nothing here depends on a cell."""

from functools import partial
from typing import Any, NamedTuple

from unrolled.engine.ir import WORD, Function, Module, Part, Value, Variable, Whole
from unrolled.engine.target import Target

FIRST_LEVEL_BYTES = 16 * 1024  # how much of the right-hand matrix stays in the first-level cache while rows pass by
PACE_BITS = 16


class Segment(NamedTuple):
    """Some of A's columns. They start so far past one of the product's `bases`."""

    base: Any
    offset: Any
    row: Any
    depth: Any

    def start(self, bases: Value) -> Value:
        address: Value = bases.code.word(bases + self.base * WORD) + self.offset
        return address


SEGMENT_BYTES = len(Segment._fields) * WORD


class Product(NamedTuple):
    """C (+)= A B. A is read one number at a time; B and C are rows of vectors. The strides are in bytes."""

    rows: Value
    top: Value  # the first row of A
    depth: Value
    vectors: Value
    bases: Value  # a table of addresses
    a: Value  # a table of segments, none of them empty
    a_end: Value
    a_depth: Value
    b: Value
    b_depth: Value
    b_vector: Value
    c: Value
    c_row: Value
    c_vector: Value
    accumulate: Value
    ahead: Value  # memory that will soon be read, to be fetched little by little while the multipliers are busy
    pace: Value  # so many bytes of it, times 2 ** PACE_BITS, for each vector of multiply-adds

    def past(self, vectors: Value) -> Value:
        """Where fetching has got to after so many vectors of C."""
        return self.ahead + (self.pace * self.depth * vectors >> PACE_BITS)


def tile_rows(target: Target) -> int:
    return 8 if target.registers >= 32 else 6


def _widths(target: Target, rows: int) -> list[int]:
    """Tile widths in vectors, widest first. Few rows need a wide tile to keep the multipliers busy."""
    widths = range(8 if rows == 1 else 4 if rows <= 3 else 3, 0, -1)
    return [width for width in widths if rows == 1 or rows * width + width < target.registers]


def _tile(code: Function, p: Product, rows: int, first: Value, width: int) -> None:
    b = [p.b + p.b_vector * (first + column) for column in range(width)]
    sums = [[Variable(code.real(0)) for _ in b] for _ in range(rows)]
    b_offset, ahead = Variable(code.integer(0)), Variable(p.past(first * rows))
    stride, multiply_add = p.pace * (rows * width) >> PACE_BITS, f"llvm.fmuladd.{code.module.suffix}"
    with code.loop(p.a, p.a_end, SEGMENT_BYTES, at_least_once=True) as address:
        segment = code.read(Segment, address)
        start = segment.start(p.bases) + segment.row * p.top
        a = [start + segment.row * row for row in range(rows)]
        with code.loop(0, segment.depth * p.a_depth, p.a_depth, at_least_once=True) as a_offset:
            vectors = [code.load(column, b_offset.get()) for column in b]
            for row, row_sums in zip(a, sums, strict=True):
                number = code.broadcast(row, a_offset)
                for vector, total in zip(vectors, row_sums, strict=True):
                    total.set(code.call(multiply_add, number, vector, total.get(), returns=vector.type))
            if rows > 4:  # lower tiles are busy enough with their own loads
                code.prefetch(ahead.get())
                ahead.set(ahead.get() + stride)
            b_offset.set(b_offset.get() + p.b_depth)
    corner = p.c + p.c_vector * first
    starts = [code.pointer(corner + p.c_row * row) for row in range(rows)]
    offsets = [p.c_vector * column for column in range(width)]
    places = [
        (total, code.pointer(start, offset))
        for start, row_sums in zip(starts, sums, strict=True)
        for offset, total in zip(offsets, row_sums, strict=True)
    ]
    with code.when(p.accumulate.differs(0)):
        for total, place in places:
            total.set(total.get() + code.load(place))
    for total, place in places:
        code.store(total.get(), place)


def _strip(code: Function, rows: int) -> None:
    p, done = Product(*code.arguments), Variable(code.integer(0))

    def fits(width: int) -> Value:
        """A tile of one vector is slow, so none is left over for it while there is a choice."""
        left = p.vectors - done.get()
        return (left >= width) & left.differs(width + 1) if width > 2 else left >= width

    for width in _widths(code.target, rows):
        with code.repeat(partial(fits, width)):
            _tile(code, p, rows, done.get(), width)
            done.set(done.get() + width)


def emit_product(module: Module) -> None:
    """`product`, which takes the fields of `Product`, and under it one strip of tiles for each number of rows."""
    most = tile_rows(module.target)
    for rows in range(1, most + 1):
        _strip(module.function(f"strip{rows}", len(Product._fields)), rows)

    code = module.function("product", len(Product._fields))
    p = Product(*code.arguments)
    strips = code.scratch(most + 1)
    for rows in range(1, most + 1):
        code.set_word(strips, rows, code.address_of(f"strip{rows}"))

    def one_strip() -> None:
        code.call(code.word(strips + p.rows * 8), *p)

    def many_strips() -> None:
        count = (p.rows + (most - 1)) // most
        height, taller = p.rows // count, p.rows % count
        width = _widths(module.target, most)[0]
        band = (code.integer(FIRST_LEVEL_BYTES // module.target.vector_bytes // width) // p.depth).at_least(1) * width
        with code.loop(0, (p.vectors - 1).at_least(1), band) as first, code.loop(0, count) as strip:
            top, left = strip * height + strip.at_most(taller), p.vectors - first
            vectors = (left > band + 1).choose(band, left)  # a last vector joins the band before it
            piece = p._replace(
                vectors=vectors,
                ahead=p.past(first * p.rows + top * vectors),
                top=top,
                b=p.b + p.b_vector * first,
                c=p.c + p.c_row * top + p.c_vector * first,
            )
            code.call(code.word(strips + (strip < taller).choose(height + 1, height) * 8), *piece)

    with code.when(p.rows > 0):
        code.either(p.rows <= most, one_strip, many_strips)


def interleave(first: Value, second: Value) -> tuple[Value, Value]:
    lanes = first.code.target.lanes
    low = [lane // 2 + lane % 2 * lanes for lane in range(lanes)]
    high = [lane + lanes // 2 for lane in low]
    return first.code.shuffle(first, second, low), first.code.shuffle(first, second, high)


def emit_transpose(module: Module) -> None:
    """`transpose`, for one square of vectors. Source rows past the end repeat the last, and columns past it are 0."""
    code, lanes = module.function("transpose", 9), module.target.lanes
    source, source_stride, source_rows, source_columns, result, stride, rows, columns, accumulate = code.arguments
    part, last = Part(source_columns), source_rows - 1
    square = [part.load(source, source_stride * last.at_most(row)) for row in range(lanes)]
    for _ in range(lanes.bit_length() - 1):
        square = [half for row in range(lanes // 2) for half in interleave(square[row], square[row + lanes // 2])]

    def whole() -> None:
        part = Part(columns) if module.target.masks else Whole(code)
        for row, vector in enumerate(square):
            part.store(vector, result, stride * row)

    def by_rows() -> None:
        spare, size = code.scratch(lanes * module.target.vector_bytes // 8), module.target.vector_bytes
        for row, vector in enumerate(square):
            code.store(vector, spare, row * size)
        part = Part(columns)
        with code.loop(0, rows.at_most(lanes)) as index:
            value = Variable(code.load(spare, index * size))
            with code.when(accumulate.differs(0)):
                value.set(value.get() + part.load(result, stride * index))
            part.store(value.get(), result, stride * index)

    code.either(
        (rows >= lanes) & (columns >= (1 if module.target.masks else lanes)) & accumulate.equals(0), whole, by_rows
    )
