"""Five geometries against the fastest of geoopt, geomstats, pyRiemann and spd_learn."""

import sys
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from manifoldnorm.models.geometry import (
    SPD,
    Correlation,
    Grassmann,
    Hyperbolic,
    Product,
    SPDLogCholesky,
    Sphere,
)

from .geometry_peers import Function, ours, peers_of
from .measure import TOLERANCE, Job, Row, checked_error, ms, side_by_side, table

TARGET = 2
# geomstats takes a millisecond or more for a subspace or a correlation matrix, so those are few.
CASES = [
    (Hyperbolic(2), 32768),
    (Hyperbolic(32), 8192),
    (Hyperbolic(32), 256),
    (Grassmann(4, 2), 128),
    (Grassmann(16, 4), 64),
    (SPDLogCholesky(3), 32768),
    (SPDLogCholesky(22), 512),
    (Correlation(8), 256),
    (Correlation(22), 128),
    (Product(SPD(3), Sphere(2)), 8192),
]


def _values(function: Function, pair: Tensor) -> Job:
    return torch.no_grad()(partial(function, *pair))


def _gradients(function: Function, pair: Tensor) -> Job:
    x, y = (part.float().requires_grad_() for part in pair)
    seed = torch.randn_like(function(x, y))
    return lambda: torch.autograd.grad(function(x, y), [x, y], seed, allow_unused=True)


def _fastest(jobs: dict[str, Job]) -> Row | None:
    """Our time and the best peer's."""
    if len(jobs) == 1:
        return None
    times = side_by_side(jobs, rounds=3)
    peer = min(times.keys() - {"ours"}, key=times.__getitem__)
    return {"ours": times["ours"], "peer": peer, "peer_time": times[peer]}


def measure(device: torch.device) -> Iterator[Row]:
    """One row for each geometry, size and operation that a peer has."""
    for m, count in CASES:
        pair = m.sample(m.origin(torch.float64), 0.7 / m.dim**0.5, 2, count).to(device)
        for operation, function in ours(m).items():
            peers = [peer for peer in peers_of(m) if peer.operation == operation]
            if not peers:
                continue
            values = {"ours": _values(function, pair)}
            gradients = {"ours": _gradients(function, pair)}
            expected = values["ours"]()
            for peer in peers:
                values[peer.name] = _values(peer.function, pair)
                if not (values[peer.name]() - expected).norm() < TOLERANCE * expected.norm():
                    raise AssertionError(f"{peer.name} has another {operation} on {m}")
                try:
                    if peer.differentiable:
                        gradients[peer.name] = _gradients(peer.function, pair)
                except RuntimeError as error:
                    cause = str(error).partition("\n")[0]
                    print(f"{peer.name} has no {operation} in float32: {cause}", file=sys.stderr)
            yield {
                "name": f"`{m}`",
                "count": count,
                "operation": operation,
                "values": _fastest(values),
                "gradients": _fastest(gradients),
                "error": checked_error(lambda both, f=function: f(*both), pair.float()),
            }


def describe(rows: list[Row]) -> str:
    """The rows as Markdown."""

    def contest(times: Row | None) -> list[str]:
        if times is None:
            return ["no peer", ""]
        ratio = times["peer_time"] / times["ours"]
        return [
            f"{ms(times['ours'])} / {ms(times['peer_time'])} ({times['peer']})",
            f"**{ratio:.1f}×**" + " (missed)" * (ratio < TARGET),
        ]

    def cells(row: Row) -> list[str]:
        timed = [*contest(row["values"]), *contest(row["gradients"])]
        return [row["name"], str(row["count"]), row["operation"], *timed, f"{row['error']:.0e}"]

    header = ["", "points", "operation", "float64, ms: ours / peer", "speed-up"]
    header += ["float32 with gradients, ms", "speed-up", "float32 error"]
    return table(header, map(cells, rows))
