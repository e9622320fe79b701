"""Write the instruction lists that the driver follows for one strategy, and share out the workspace."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unrolled.engine.buffers import Array
from unrolled.engine.direct import direct_instruction
from unrolled.engine.ir import WORD
from unrolled.engine.layout import Layout, Rows, odd_lines
from unrolled.engine.records import Direct, Move, Multiply, Outer, Panels, Plan, Span
from unrolled.engine.schedule import Pass, Slot
from unrolled.engine.stages import Block, Outers, Stage
from unrolled.engine.strategy import Strategy
from unrolled.engine.tiles import PACE_BITS, Segment

PAGE = 4096  # between two threads' memory, so that neither prefetches the other's
Instruction = tuple[int, ...]  # a function's address, then its record


@dataclass(frozen=True)
class Planned:
    strategy: Strategy
    words: Array
    address: int
    workspace: int  # bytes


class Planner:
    def __init__(self, layout: Layout, strategy: Strategy) -> None:
        self.layout, self.strategy = layout, strategy
        self.rows = rows = Rows(layout, strategy.merged, tight=not any(strategy.direct))
        self.vector, self.element = layout.target.vector_bytes, layout.target.element_bytes
        self.meeting = [self.instruction("barrier")] * (strategy.threads > 1)
        self.setup: list[Instruction] = []
        self.clearing: list[Instruction] = []
        self.teardown: list[Instruction] = []
        self.packed_size = 0
        self.step_offset = strategy.capacity * rows.chunk_row
        self.arena_size = self.step_offset + strategy.capacity * rows.step_row
        self.unpacked: set[str] = set()

    def instruction(self, name: str, record: Sequence[int] = ()) -> Instruction:
        return (self.layout.runtime[name], *record)

    def in_bytes(self, name: str) -> tuple[int, int, int]:
        entry, offset, stride = self.layout.places[name]
        return entry, offset * self.element, stride * self.element

    def answer(self, kind: str, key: Hashable) -> int:
        layout = self.layout
        tables: dict[str, Mapping[Any, int]] = {
            "length": layout.lengths,
            "slot": self.rows.slots,
            "tape": layout.tape,
            "total": layout.sums,
        }
        return layout.places[str(key)].table_entry if kind == "parameter" else tables[kind][key]

    def segment(self, operand: Slot) -> Segment:
        stride = self.rows.step_row if operand.in_step else self.rows.chunk_row
        return Segment(operand.in_step, self.rows.slots[operand], stride, self.layout.slot_length(operand))

    def direct(self, block: Block) -> list[Instruction]:
        return [
            (direct_instruction(self.layout.target), *Direct(
                *self.segment(operand), self.rows.slots[result], self.layout.slot_length(result),
                block.accumulate or index > 0, *self.in_bytes(factor.matrix),
            ))
            for result, factors in zip(block.results, block.factors, strict=True)
            for index, (operand, factor) in enumerate(zip(block.operands, factors, strict=True))
        ]  # fmt: skip

    def fetching(self, block: Block) -> tuple[int, int, int, int]:
        """A step's largest product fetches what is about to be read: the tape, or else the next chunk's input."""
        layout, program, rows = self.layout, self.layout.program, self.rows
        largest = max(
            (stage for stage in rows.stages.each if isinstance(stage, Block)), key=rows.products, default=None
        )
        if block is not largest or self.strategy.team or (program.indexed and not program.recalled):
            return 0, 0, 0, 0
        if program.recalled:
            stream, size, lead = program.streams.index(("tape", "")), layout.tape_row, 2
        else:
            stream, size, lead = 0, layout.length(program.inputs[0]) * self.element, self.strategy.steps
        return stream, size, lead, (size * layout.target.lanes << PACE_BITS) // rows.products(block)

    def block(self, block: Block) -> list[Instruction]:
        rows, length = self.rows, self.layout.slot_length
        depth = sum(map(length, block.operands))
        size = odd_lines((depth + self.layout.target.lanes) * self.vector)  # packing writes whole squares
        panels = Panels(self.packed_size, size, rows.vectors(block.results))
        self.packed_size += size * panels.vectors
        segments: list[Segment] = []
        for index, segment in enumerate(map(self.segment, block.operands)):
            deeper = panels._replace(first=panels.first + sum(s.depth for s in segments) * self.vector)
            for result, factors in zip(block.results, block.factors, strict=True):
                part = rows.start(block.results, result), length(result), segment.depth
                move = Move(*deeper, *part, *self.in_bytes(factors[index].matrix), factors[index].transposed)
                self.setup.append(self.instruction("pack", move))
            last = segments[-1] if segments else None
            if last and (last.base, last.offset + last.depth * self.element) == (segment.base, segment.offset):
                segment = segments.pop()._replace(depth=last.depth + segment.depth)
            segments.append(segment)
        first = rows.slots[block.results[0]]
        record = Multiply(*panels, first, block.accumulate, depth, *self.fetching(block), len(segments))
        return [self.instruction("multiply", [*record, *(word for segment in segments for word in segment)])]

    def outers(self, outers: Outers) -> list[Instruction]:
        rows, depth = self.rows, self.layout.slot_length(outers.right)
        sums = Panels(self.arena_size, odd_lines(depth * self.vector), rows.vectors(outers.lefts))
        self.arena_size += sums.size * sums.vectors
        self.clearing.append(self.instruction("clear", sums))
        self.teardown.append(self.instruction("merge", sums))
        for left, name in zip(outers.lefts, outers.totals, strict=True):
            part, again = (rows.start(outers.lefts, left), self.layout.slot_length(left), depth), name in self.unpacked
            self.teardown += [
                *self.meeting * again,
                self.instruction("unpack", Move(*sums, *part, *self.in_bytes(name), again)),
            ]
            self.unpacked.add(name)
        return [self.instruction("outer", Outer(*sums, rows.slots[outers.lefts[0]], rows.slots[outers.right], depth))]

    def stages(self, stages: Sequence[Stage], shared: bool, in_step: bool = False) -> list[Instruction]:
        """A team meets after each stage. Between two passes of a step it need not: each row stays with its thread."""
        listed: list[Instruction] = []
        for stage, following in zip(stages, [*stages[1:], *stages[:1]], strict=True):
            if isinstance(stage, Pass):
                listed.append((self.layout.kernel.addresses[stage],))
            elif isinstance(stage, Outers):
                listed += self.outers(stage)
            else:
                listed += self.direct(stage) if self.strategy.direct[in_step] else self.block(stage)
            if shared and not (in_step and isinstance(stage, Pass) and isinstance(following, Pass)):
                listed += self.meeting
        return listed

    def states(self, name: str, kind: str) -> list[Instruction]:
        layout, program = self.layout, self.layout.program
        spans = [
            Span(self.rows.slots[slot], layout.slot_length(slot), program.streams.index((kind, state)))
            for state, slot in zip(program.states, layout.schedule.step_slots, strict=False)
        ]
        return [self.instruction(name, span) for span in spans]

    def lists(self) -> list[list[Instruction]]:
        """In the order of `Plan`'s fields."""
        layout, strategy, stages, meeting = self.layout, self.strategy, self.rows.stages, self.meeting
        team_meeting = meeting * strategy.team
        before = team_meeting + self.stages(stages.before, strategy.team)
        each = self.stages(stages.each, strategy.team and not strategy.solo, in_step=True)
        after = team_meeting + self.stages(stages.after, strategy.team)
        for name in layout.schedule.vector_totals:
            span = Span(layout.sums[layout.graph.named[name]], layout.length(name), self.in_bytes(name)[1])
            self.teardown.append(self.instruction("collect", span))
        start = self.states("load_state", "first") + team_meeting
        finish = team_meeting + self.states("store_state", "last") + team_meeting
        teardown = self.clearing + meeting + self.teardown if self.teardown else []
        return [self.setup + meeting * (not strategy.own_weights), start, before, each, after, finish, teardown]

    def plan(self) -> Planned:
        layout, strategy, streams = self.layout, self.strategy, len(self.layout.program.streams)
        words, offsets = [self.answer(*question) for question in layout.kernel.questions], []
        for instructions in self.lists():
            offsets.append((len(Plan._fields) + len(words)) * WORD)
            for function, *record in instructions:
                words += [function, (2 + len(record)) * WORD, *record]
            words.append(0)
        packed_size, arena_size = odd_lines(self.packed_size + PAGE), odd_lines(self.arena_size + PAGE)
        arena = packed_size * (strategy.threads if strategy.own_weights else 1)
        private = arena + arena_size * (1 if strategy.team else strategy.threads)
        tables = 3 * WORD * (strategy.capacity + streams)  # three words for each row and each stream
        private_size = odd_lines(layout.sums_size + tables + PAGE)
        header = Plan._make([
            *offsets, strategy.groups, strategy.team, strategy.solo, strategy.patience, strategy.capacity,
            self.rows.chunk_row, self.rows.step_row, packed_size * strategy.own_weights, arena, arena_size,
            self.step_offset, private, private_size, layout.sums_size, streams,
        ])  # fmt: skip
        table = np.array([*header, *words], np.int64)
        return Planned(strategy, table, table.ctypes.data, private + private_size * strategy.threads)
