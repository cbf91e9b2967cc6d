"""Elementary functions on vectors, to within a few units in the last place."""

import math

from .compiler import inlined
from .vectors import (
    Vector,
    copysign,
    exponent,
    fabs,
    fma,
    full,
    is_double,
    maximum,
    minimum,
    power_of_two,
    rint,
    sqrt,
    tiny,
    where,
)

_LN2 = math.log(2)
# ln 2 in two parts, the first so short that its product with any exponent is exact.
_LN2_HEAD = 355 / 512
_LN2_TAIL = -2.1219444005469058e-4
_INVERSE_FACTORIALS = tuple(1 / math.factorial(k) for k in range(18))
# The same for π / 2, in three parts.
_HALF_PI = (1.5703125, 4.837512969970703e-4, 7.549789954891882e-8)


@inlined
def _split_log(x: Vector) -> tuple[Vector, Vector]:
    """A whole k and ln m, where x = 2^k m and m is within a factor √2 of one."""
    subnormal = x < tiny(x)
    scaled = x * where(subnormal, full(x, 2.0**64), 2.0**-2)
    scaled = where(x < 1.0, where(subnormal, scaled, x), scaled)
    k = exponent(scaled * math.sqrt(2))
    m = scaled * power_of_two(0.0 - k)
    s = (m - 1.0) / (m + 1.0)
    series = full(x, 0.0)
    for term in range(10 if is_double(x) else 4, 0, -1):
        series = (series + 2 / (2 * term + 1)) * (s * s)
    log_m = where(x > 0.0, 2.0 * s + s * series, where(x > -tiny(x), full(x, -math.inf), math.nan))
    k += where(x < 1.0, where(subnormal, full(x, -64.0), 0.0), 2.0)
    return k, where(x < math.inf, log_m, x)


@inlined
def _scaled_exp(r: Vector, k: Vector) -> Vector:
    """2^k e^r, for a whole k and r within about ½ ln 2 of zero."""
    series = full(r, 0.0)
    for term in range(13 if is_double(r) else 7, -1, -1):
        series = series * r + _INVERSE_FACTORIALS[term]
    # Two factors, so that the result can overflow, or underflow gradually.
    limit = 2000.0 if is_double(r) else 250.0
    k = minimum(maximum(k, -limit), limit)
    half = rint(0.5 * k)
    return series * power_of_two(half) * power_of_two(k - half)


@inlined
def log(x: Vector) -> Vector:
    k, log_m = _split_log(x)
    return k * _LN2 + log_m


@inlined
def exp(x: Vector) -> Vector:
    x = minimum(1000.0, maximum(-1000.0, x))
    k = rint(x * (1 / _LN2))
    return _scaled_exp(x - k * _LN2_HEAD - k * _LN2_TAIL, k)


@inlined
def power(x: Vector, p: Vector) -> Vector:
    """x^p for positive x. Unlike exp(p ln x), it loses nothing when x is very large or small."""
    k, log_m = _split_log(x)
    whole = rint(p * (k + log_m * (1 / _LN2)))
    return _scaled_exp(fma(p, k, 0.0 - whole) * _LN2 + p * log_m, whole)


@inlined
def sin_cos(x: Vector) -> tuple[Vector, Vector]:
    k = rint(x * (2 / math.pi))
    r = x - k * _HALF_PI[0] - k * _HALF_PI[1] - k * _HALF_PI[2]
    sin = cos = full(x, 0.0)
    for term in range(8 if is_double(x) else 4, -1, -1):
        sin = _INVERSE_FACTORIALS[2 * term + 1] - sin * (r * r)
        cos = _INVERSE_FACTORIALS[2 * term] - cos * (r * r)
    sin *= r
    # The number of quarter turns, from -2 to 2, gives the exact sine and cosine of the rest.
    turns = k - 4.0 * rint(0.25 * k)
    turn_sin, turn_cos = turns * (2.0 - fabs(turns)), 1.0 - fabs(turns)
    return sin * turn_cos + cos * turn_sin, cos * turn_cos - sin * turn_sin


@inlined
def atan2(y: Vector, x: Vector) -> Vector:
    steep = fabs(y) > fabs(x)
    t = where(steep, fabs(x), fabs(y)) / maximum(tiny(x), where(steep, fabs(y), fabs(x)))
    for _ in range(2):  # halve the angle twice, so that the series is short
        t = t / (1.0 + sqrt(1.0 + t * t))
    series = full(x, 0.0)
    for term in range(10 if is_double(x) else 4, -1, -1):
        series = 4 / (2 * term + 1) - series * (t * t)
    angle = where(steep, math.pi / 2 - t * series, t * series)
    return copysign(where(x < 0.0, math.pi - angle, angle), y)
