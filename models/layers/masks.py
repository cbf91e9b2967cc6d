"""What layers know of a region: its mask at each resolution, and the weights that it gives."""

from contextvars import ContextVar
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..geometry import Manifold
from ..geometry.means import Pool


class Masks:
    """The masks of one pass through a network, by the shapes that its samples take on the way.

    A layer that makes a new shape adds its mask, ``(N, 1, *spatial)`` or ``(N, features)``. The
    first stays, so layers that keep a shape keep its region, and may be run again.
    """

    def __init__(self, mask: Tensor) -> None:
        self._by_shape: dict[tuple[int, ...], Tensor] = {mask.shape[1:]: mask}

    def add(self, mask: Tensor) -> Tensor:
        """Returns the mask that stands for this shape."""
        return self._by_shape.setdefault(mask.shape[1:], mask)

    def of(self, leading: torch.Size) -> Tensor | None:
        """The mask for points ``(N, C, *spatial)``. Without spatial axes there may be none."""
        spatial = leading[2:]
        mask = self._by_shape.get((1, *spatial) if spatial else leading[1:])
        if mask is None and spatial:
            raise ValueError(
                f"no mask has the spatial shape {tuple(spatial)}: inside Masked, only manifold "
                "convolutions and pooling may change it"
            )
        return mask


MASKS: ContextVar[Masks | None] = ContextVar("masks", default=None)


@dataclass(frozen=True)
class MaskedPool(Pool):
    """A pool whose outside has no weight.

    Attributes:
        is_empty: Marks the sets with no point inside. They keep their weights, so that they give
            some valid mean, which nothing may use.
    """

    is_empty: Tensor = field(kw_only=True)


def within(pool: Pool, inside: Tensor) -> MaskedPool:
    """The `pool` of the points that are `inside`, which broadcasts with its weights."""
    weights = pool.weights * inside
    total = pool.total(weights.sum(-1, keepdim=True))
    is_empty = total == 0
    weights = torch.where(is_empty, pool.weights, weights / torch.where(is_empty, 1, total))
    return MaskedPool(weights, pool.axis, False, pool.group, is_empty=is_empty)


def blanked(manifold: Manifold, x: Tensor, mask: Tensor) -> Tensor:
    """`x`, with the origin outside the `mask`."""
    return torch.where(manifold.per_point(mask), x, manifold.origin(x.dtype, x.device))


def convolve_within(
    space: Manifold,
    x: Tensor,
    windows: Tensor,
    weights: Tensor,
    method: str,
    inside: Tensor,
    wanted: Tensor,
) -> Tensor:
    """`Manifold.convolve` of the points `inside`, ``(N, P, K)``, at the positions `wanted`.

    Only windows across the region's edge need weights of their own. Those within it take the
    manifold's own fast path, and those beyond it are not computed.
    """
    is_whole = inside.all(-1) & wanted
    shape = (len(x), len(weights), len(windows), *space.point_shape)
    means = space.origin(x.dtype, x.device).expand(shape)
    (places,) = is_whole.any(0).nonzero(as_tuple=True)
    if len(places):
        means = means.index_copy(2, places, space.convolve(x, windows[places], weights, method))
    samples, places = (wanted & ~is_whole).nonzero(as_tuple=True)
    if len(places):
        members = samples.unsqueeze(1) * x.shape[1] + windows[places]
        own = within(Pool(weights.unsqueeze(1), space.set_axis, False), inside[samples, places])
        edge = space.convolve_each(x.flatten(0, 1).unsqueeze(0), members, own.weights, method)[0]
        means = (
            means.transpose(1, 2).index_put((samples, places), edge.transpose(0, 1)).transpose(1, 2)
        )
    return means
