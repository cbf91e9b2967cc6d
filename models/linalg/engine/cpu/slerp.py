"""The recursive mean of overlapping windows of long unit vectors.

The machine would have to copy every window and transpose every point. Here the lanes run along a
vector's entries instead, windows are read in place, and only one angle for each step is kept: the
backward pass rebuilds a window's running means from those, in the cache.

Both kernels read a layout of six sizes: N samples of R points with D entries, P windows of K
points, and O outputs. A chain is one output of one window.
"""

from .compiler import inlined, routine
from .elementary import atan2, sin_cos
from .memory import Matrix, Pointer, fetch_add, integers_at, matrix, numbers_at, read, write
from .vectors import VECTOR_BYTES, Vector, epsilon, full, lane_sum, lanes, maximum, sqrt, where


def forward(job: Pointer) -> None:
    """Takes x, windows and steps; fills the means and each step's two squared chords.

    A task is as many chains as there are lanes, which then share the trigonometry.
    """
    words = integers_at(job, job)
    sizes = integers_at(job, words[2])
    samples, points, entries, windows, length, outputs = _unpack(sizes)
    like = matrix(job, 0, 0, 0)
    width = lanes(like)
    item = VECTOR_BYTES // width
    index, steps, chords = (
        integers_at(job, words[5]),
        numbers_at(like, words[6]),
        numbers_at(like, words[8]),
    )
    chains = samples * windows * outputs
    first = fetch_add(words, 0, width)
    if first >= chains:
        return
    base = words[3] + sizes[6] * fetch_add(words, 1, 1)
    scalars, numbers = matrix(job, base, 0, VECTOR_BYTES), numbers_at(like, base)
    means = matrix(job, base + 5 * VECTOR_BYTES, -(-entries // width) * VECTOR_BYTES, VECTOR_BYTES)
    state = integers_at(job, means.address + width * means.down)

    while first < chains:
        used = min(width, chains - first)
        for lane in range(used):
            window, output = divmod(first + lane, outputs)
            sample, window = divmod(window, windows)
            state[4 * lane] = words[4] + sample * points * entries * item
            state[4 * lane + 1], state[4 * lane + 2] = window * length, output * length
            state[4 * lane + 3] = (sample * outputs + output) * windows + window
        scalars[0, 0], scalars[0, 1], scalars[0, 2], scalars[0, 3], scalars[0, 4] = 0, 1, 1, 1, 0
        for k in range(length):
            for lane in range(used):
                sample, window = state[4 * lane], state[4 * lane + 1]
                following = min(k + 1, length - 1)
                current = sample + index[window + k] * entries * item
                coming = sample + index[window + following] * entries * item
                keep, take = numbers[lane], numbers[width + lane]
                near, far = _advance(means, lane, k > 0, keep, take, current, coming, entries)
                numbers[2 * width + lane], numbers[3 * width + lane] = near, far
                numbers[4 * width + lane] = steps[state[4 * lane + 2] + following]
                slot = 2 * state[4 * lane + 3] * length + following
                if k + 1 < length:
                    chords[slot], chords[slot + length] = near, far
            angle, sin, _ = _angle(scalars[0, 2], scalars[0, 3])
            t = scalars[0, 4]
            scalars[0, 0] = sin_cos((1.0 - t) * angle)[0] / sin
            scalars[0, 1] = sin_cos(t * angle)[0] / sin
        for lane in range(used):
            target = words[7] + state[4 * lane + 3] * entries * item
            for j in range(-(-entries // width)):
                write(means[lane, j], target + j * VECTOR_BYTES, entries - j * width)
        first = fetch_add(words, 0, width)


def backward(job: Pointer) -> None:
    """Takes x, windows, steps, chords, the means' gradient and ranges of windows that share no point.

    Fills the steps' gradient for each chain, and adds to that of x unless its address is zero. A
    task is one range in one sample.
    """
    words = integers_at(job, job)
    sizes = integers_at(job, words[2])
    samples, points, entries, windows, length, outputs = _unpack(sizes)
    like = matrix(job, 0, 0, 0)
    item = VECTOR_BYTES // lanes(like)
    ranges, range_count = integers_at(job, words[9]), sizes[7]
    task = fetch_add(words, 0, 1)
    if task >= samples * range_count:
        return
    base = words[3] + sizes[6] * fetch_add(words, 1, 1)
    factors = matrix(job, base, -(-length // lanes(like)) * VECTOR_BYTES, VECTOR_BYTES)
    means = matrix(
        job, base + 7 * factors.down, -(-entries // lanes(like)) * VECTOR_BYTES, VECTOR_BYTES
    )

    while task < samples * range_count:
        sample, part = divmod(task, range_count)
        offset = sample * points * entries * item
        for window in range(ranges[2 * part], ranges[2 * part + 1]):
            index = integers_at(job, words[5] + 8 * window * length)
            for output in range(outputs):
                chain = (sample * outputs + output) * windows + window
                steps = words[6] + output * length * item
                _factors(factors, words[7] + 2 * chain * length * item, steps, length)
                grad, grad_steps = (
                    words[8] + chain * entries * item,
                    words[10] + chain * length * item,
                )
                grad_x = words[11] + offset if words[11] else 0
                _reverse(
                    means,
                    factors,
                    index,
                    words[4] + offset,
                    grad,
                    grad_x,
                    grad_steps,
                    length,
                    entries,
                )
        task = fetch_add(words, 0, 1)


@inlined
def _unpack(sizes: Pointer) -> tuple[int, int, int, int, int, int]:
    return sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]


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
    keep: float,
    take: float,
    x: int,
    coming: int,
    entries: int,
) -> tuple[float, float]:
    """Moves a mean to keep m + take x, and measures its two chords to the coming point."""
    near = far = full(means, 0.0)
    for j in range(-(-entries // lanes(means))):
        m = _part(means, x, j, entries)
        if started:
            m = keep * means[row, j] + take * m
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
    x: int,
    grad: int,
    grad_x: int,
    grad_steps: int,
    length: int,
    entries: int,
) -> None:
    """One chain's gradients. Row k of `means` is the mean after point k; the last, its gradient."""
    width = lanes(means)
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
