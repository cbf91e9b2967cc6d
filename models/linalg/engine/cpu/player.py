"""Plays a tape: the launches of many formulas, with the copies and loops between them.

An instruction is a run of integers: its `Cue`, its length, and its arguments. A place in memory is
one integer, whose low bits choose one of the job's bases and whose other bits are an offset.
"""

from enum import IntEnum

from .compiler import inlined, routine
from .memory import Pointer, bytes_at, call_kernel, doubles_at, integers_at, singles_at

BASE_BITS = 6
HEADER = 6
"""A job is the code, ``GOMP_parallel``, the threads, their memory, room for a launch's job, and
the loop that gave up. The bases follow."""
TURNS = 1008
"""Where in that room a loop, and one inside it, count their rounds."""


class Cue(IntEnum):
    """What an instruction does. Runs are rows of an output's index, an input's, and a count."""

    END = 0
    LAUNCH = 1  # kernel, layout, whether threads share it, and the places of its tensors
    ZERO = 2  # place, bytes
    COPY = 3  # output, input, runs of bytes, their number
    ADD = 4  # doubles, input, runs, their number, the input's `Kind`
    NARROW = 5  # output, doubles, their number, the output's `Kind`
    REPEAT = 6  # start, rounds, busy, its `Kind`, sets, inner loops; each state's old, new, bytes


class Kind(IntEnum):
    """The type of a tensor's entries."""

    FLOAT32 = 0
    FLOAT64 = 1
    INT64 = 2
    BOOL = 3


def player(job: Pointer) -> None:
    """Follows the instructions to their end."""
    words, at = integers_at(job, job), 0
    turns = integers_at(job, words[4] + TURNS)
    turns[0] = turns[1] = 1
    while True:
        row = integers_at(job, words[0] + 8 * at)
        cue, following = row[0], at + row[1]
        if cue == Cue.END:
            return
        if cue == Cue.LAUNCH:
            _launch(words, row)
        elif cue != Cue.REPEAT:
            _move(words, row)
        else:
            level, goes_on = row[7], turns[row[7]] < row[3]
            is_busy = _advance(words, row, goes_on)
            following = row[2] if is_busy and goes_on else following
            turns[level] = turns[level] + 1 if is_busy and goes_on else 1
            words[5] = at if is_busy and not goes_on else words[5]
        at = following


@inlined
def _address(words: Pointer, place: int) -> int:
    return words[HEADER + (place & (2**BASE_BITS - 1))] + (place >> BASE_BITS)


@routine
def _launch(words: Pointer, row: Pointer) -> None:
    """Does what `threads.launch` does."""
    job = integers_at(words, words[4])
    job[0], job[1], job[2], job[3] = 0, 0, row[3], words[3]
    for k in range(5, row[1]):
        job[k - 1] = _address(words, row[k])
    call_kernel(row[2], words[4], words[1], words[2] if row[4] else 1)


@routine
def _move(words: Pointer, row: Pointer) -> None:
    cue, out = row[0], _address(words, row[2])
    if cue == Cue.ZERO:
        for i in range(row[3]):
            bytes_at(words, out)[i] = 0
        return
    source = _address(words, row[3])
    if cue == Cue.NARROW:
        values, count, kind = doubles_at(words, source), row[4], row[5]
        if kind == Kind.FLOAT32:
            _assign(singles_at(words, out), values, count)
        elif kind == Kind.INT64:
            _assign(integers_at(words, out), values, count)
        else:
            for i in range(count):
                bytes_at(words, out)[i] = values[i] != 0
        return
    runs = integers_at(words, row[4])
    for k in range(0, 3 * row[5], 3):
        to, start, count = runs[k], runs[k + 1], runs[k + 2]
        if cue == Cue.COPY:
            _assign(bytes_at(words, out + to), bytes_at(words, source + start), count)
            continue
        sums, kind = doubles_at(words, out + 8 * to), row[6]
        if kind == Kind.FLOAT32:
            _add(sums, singles_at(words, source + 4 * start), count)
        elif kind == Kind.FLOAT64:
            _add(sums, doubles_at(words, source + 8 * start), count)
        elif kind == Kind.INT64:
            _add(sums, integers_at(words, source + 8 * start), count)
        else:
            _add(sums, bytes_at(words, source + start), count)


@inlined
def _assign(out: Pointer, values: Pointer, count: int) -> None:
    for i in range(count):
        out[i] = values[i]


@inlined
def _add(sums: Pointer, values: Pointer, count: int) -> None:
    for i in range(count):
        sums[i] += values[i]


@routine
def _advance(words: Pointer, row: Pointer, goes_on: bool) -> bool:
    """Whether any set is busy. If the loop `goes_on`, those that are take their next state."""
    busy, any_busy = _address(words, row[4]), False
    for s in range(row[6]):
        is_single = row[5] == Kind.FLOAT32
        if not (singles_at(words, busy)[s] if is_single else doubles_at(words, busy)[s]):
            continue
        any_busy = True
        for k in range(8, row[1] if goes_on else 0, 3):
            size = row[k + 2]
            old, new = _address(words, row[k]) + s * size, _address(words, row[k + 1]) + s * size
            _assign(bytes_at(words, old), bytes_at(words, new), size)
    return any_busy
