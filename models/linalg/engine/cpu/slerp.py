"""The recursive mean of overlapping windows of long unit vectors.

The machine would have to copy every window and transpose every point. Here the lanes run along a
vector's entries instead, windows are read in place, and only one angle for each step is kept: the
backward pass rebuilds a window's running means from those, in the cache.

There are N samples of R points with D entries, P windows of K points, and O outputs. A chain is
one output of one window. The steps have a row for each output, or for each output and window.
See `threads.launch` and `slerp_launch` for the kernels' jobs.
"""

from numba import carray

from .compiler import inlined, routine
from .elementary import atan2, sin_cos
from .memory import Matrix, Pointer, fetch_add, integers_at, matrix, numbers_at, read, write
from .vectors import VECTOR_BYTES, Vector, epsilon, full, lane_sum, lanes, maximum, sqrt, where


def forward(job: Pointer) -> None:
    """Fills in the means, and each step's two squared chords.

    A task is as many chains as there are lanes, which then share the trigonometry.
    """
    words = integers_at(job, job)
    samples, points, entries, windows, length, outputs, memory, own_steps = carray(
        integers_at(job, words[2]), 8
    )
    x, index_at, steps_at, result, chords_at = carray(words, 9)[4:]
    like = matrix(job, 0, 0, 0)
    width, chains = lanes(like), samples * windows * outputs
    point_bytes, parts = entries * VECTOR_BYTES // width, -(-entries // width)
    index, steps, chords = (
        integers_at(job, index_at),
        numbers_at(like, steps_at),
        numbers_at(like, chords_at),
    )
    first = fetch_add(words, 0, width)
    if first >= chains:
        return
    # A thread's memory: five numbers for each chain, its running mean, and where its data lie.
    base = words[3] + memory * fetch_add(words, 1, 1)
    scalars, numbers = matrix(job, base, 0, VECTOR_BYTES), numbers_at(like, base)
    keep, take, near, far, fraction = 0, 1, 2, 3, 4
    means = matrix(job, base + 5 * VECTOR_BYTES, parts * VECTOR_BYTES, VECTOR_BYTES)
    places = carray(integers_at(job, means.address + width * means.down), (width, 4))

    while first < chains:
        used = min(width, chains - first)
        for lane in range(used):
            window, output = divmod(first + lane, outputs)
            sample, window = divmod(window, windows)
            places[lane, 0], places[lane, 1] = x + sample * points * point_bytes, window * length
            places[lane, 2], places[lane, 3] = (
                output * windows + window if own_steps else output,
                (sample * outputs + output) * windows + window,
            )
        scalars[0, near], scalars[0, far], scalars[0, fraction] = 1, 1, 0
        for k in range(length):
            following = min(k + 1, length - 1)
            for lane in range(used):
                sample, window, row, chain = (
                    places[lane, 0],
                    places[lane, 1],
                    places[lane, 2],
                    places[lane, 3],
                )
                current = sample + index[window + k] * point_bytes
                coming = sample + index[window + following] * point_bytes
                weights = numbers[keep * width + lane], numbers[take * width + lane]
                minus, plus = _advance(means, lane, k > 0, weights, current, coming, entries)
                numbers[near * width + lane], numbers[far * width + lane] = minus, plus
                numbers[fraction * width + lane] = steps[row * length + following]
                if following > k:
                    slot = 2 * chain * length + following
                    chords[slot], chords[slot + length] = minus, plus
            angle, sin, _ = _angle(scalars[0, near], scalars[0, far])
            scalars[0, keep] = sin_cos((1.0 - scalars[0, fraction]) * angle)[0] / sin
            scalars[0, take] = sin_cos(scalars[0, fraction] * angle)[0] / sin
        for lane in range(used):
            target = result + places[lane, 3] * point_bytes
            for j in range(parts):
                write(means[lane, j], target + j * VECTOR_BYTES, entries - j * width)
        first = fetch_add(words, 0, width)


def backward(job: Pointer) -> None:
    """Fills in each chain's gradient of the steps, and adds to that of x unless its address is 0.

    A task is one range of windows in one sample. No two ranges share a point.
    """
    words = integers_at(job, job)
    layout = carray(integers_at(job, words[2]), 9)
    samples, points, entries, windows, length, outputs, memory, own_steps, range_count = layout
    x, index_at, steps, chords, grad, ranges_at, grad_steps, grad_x = carray(words, 12)[4:]
    width, ranges = lanes(matrix(job, 0, 0, 0)), integers_at(job, ranges_at)
    point_bytes, row_bytes = entries * VECTOR_BYTES // width, length * VECTOR_BYTES // width
    task = fetch_add(words, 0, 1)
    if task >= samples * range_count:
        return
    base = words[3] + memory * fetch_add(words, 1, 1)
    factors = matrix(job, base, -(-length // width) * VECTOR_BYTES, VECTOR_BYTES)
    means = matrix(job, base + 7 * factors.down, -(-entries // width) * VECTOR_BYTES, VECTOR_BYTES)

    while task < samples * range_count:
        sample, part = divmod(task, range_count)
        offset = sample * points * point_bytes
        own = x + offset, grad_x + offset if grad_x else 0
        for window in range(ranges[2 * part], ranges[2 * part + 1]):
            index = integers_at(job, index_at + 8 * window * length)
            for output in range(outputs):
                chain = (sample * outputs + output) * windows + window
                row = output * windows + window if own_steps else output
                _factors(factors, chords + 2 * chain * row_bytes, steps + row * row_bytes, length)
                grads = grad + chain * point_bytes, grad_steps + chain * row_bytes
                _reverse(means, factors, index, own, grads, length, entries)
        task = fetch_add(words, 0, 1)


@inlined
def _part(like: Matrix, address: int, j: int, entries: int) -> Vector:
    """Vector j of a row of `entries` numbers."""
    return read(like, address + j * VECTOR_BYTES, entries - j * lanes(like))


@inlined
def _angle(near: Vector, far: Vector) -> tuple[Vector, Vector, Vector]:
    """The angle, its sine and its cosine, from |m - x|² and |m + x|²."""
    a, b = sqrt(maximum(1e-30, near)), sqrt(far)
    return 2.0 * atan2(a, b), 2.0 * a * b / (near + far), (far - near) / (near + far)


@inlined
def _advance(
    means: Matrix,
    row: int,
    started: bool,
    weights: tuple[float, float],
    x: int,
    coming: int,
    entries: int,
) -> tuple[float, float]:
    """Moves a mean to its weighted sum with x, and measures its two chords to the coming point."""
    near = far = full(means, 0.0)
    for j in range(-(-entries // lanes(means))):
        m = _part(means, x, j, entries)
        if started:
            m = weights[0] * means[row, j] + weights[1] * m
        means[row, j] = m
        point = _part(means, coming, j, entries)
        near += (m - point) * (m - point)
        far += (m + point) * (m + point)
    return lane_sum(near), lane_sum(far)


@routine
def _factors(out: Matrix, chords: int, steps: int, length: int) -> None:
    """For each step: the weights of m and x, their derivatives by -cos and by t, and the cosine."""
    for j in range(-(-length // lanes(out))):
        far = _part(out, chords + length * (VECTOR_BYTES // lanes(out)), j, length)
        angle, sin, cos = _angle(_part(out, chords, j, length), far)
        t = _part(out, steps, j, length)
        small = angle * angle < epsilon(out) ** (1 / 3)
        for side in range(2):
            share = t if side else 1.0 - t
            share_sin, share_cos = sin_cos(share * angle)
            weight = out[side, j] = share_sin / sin
            exact = (share * share_cos - weight * cos) / (sin * sin)
            square = share * share
            series = share * (1.0 - square) * (10.0 + angle * angle * (4.0 - square)) / 30.0
            out[2 + side, j] = where(small, series, exact)
            out[4 + side, j] = (2 * side - 1) * angle * share_cos / sin
        out[6, j] = cos


@routine
def _reverse(
    means: Matrix,
    factors: Matrix,
    index: Pointer,
    sample: tuple[int, int],
    chain: tuple[int, int],
    length: int,
    entries: int,
) -> None:
    """One chain's gradients. Row k of `means` is the mean after point k; the last, its gradient."""
    (x, grad_x), (grad, grad_steps), width = sample, chain, lanes(means)
    parts, item, last = -(-entries // width), VECTOR_BYTES // width, length - 1
    table, down = numbers_at(means, factors.address), factors.down // item
    for j in range(parts):
        means[0, j] = _part(means, x + index[0] * entries * item, j, entries)
    for k in range(1, last):
        keep, take, point = table[k], table[down + k], x + index[k] * entries * item
        for j in range(parts):
            means[k, j] = keep * means[k - 1, j] + take * _part(means, point, j, entries)
    for j in range(parts):
        means[last, j] = _part(means, grad, j, entries)

    result = numbers_at(means, grad_steps)
    result[0] = 0
    for k in range(last, 0, -1):
        offset = index[k] * entries * item
        with_mean = with_point = full(means, 0.0)
        for j in range(parts):
            with_mean += means[last, j] * means[k - 1, j]
            with_point += means[last, j] * _part(means, x + offset, j, entries)
        by_keep, by_take = lane_sum(with_mean), lane_sum(with_point)
        result[k] = by_keep * table[4 * down + k] + by_take * table[5 * down + k]
        turn = by_keep * table[2 * down + k] + by_take * table[3 * down + k]
        keep, take, cos = table[k], table[down + k], table[6 * down + k]
        for j in range(parts):
            g, m, point = means[last, j], means[k - 1, j], _part(means, x + offset, j, entries)
            means[last, j] = keep * g + turn * (cos * m - point)
            if grad_x:
                _add(means, grad_x + offset, j, entries, take * g + turn * (cos * point - m))
    for j in range(parts if grad_x else 0):
        _add(means, grad_x + index[0] * entries * item, j, entries, means[last, j])


@inlined
def _add(like: Matrix, address: int, j: int, entries: int, value: Vector) -> None:
    total = _part(like, address, j, entries) + value
    write(total, address + j * VECTOR_BYTES, entries - j * lanes(like))
