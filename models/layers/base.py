"""What all layers on a manifold share."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypedDict

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..geometry.shapes import is_whole
from ..linalg.engine import common_tensors
from ..linalg.engine.constants import number
from ..linalg.engine.replay import is_packaged, replayed
from .masks import MASKS, Masks

_PLAIN = (bool, int, float, str, type(None))


class Placement(TypedDict, total=False):
    """Where a layer's parameters and buffers are made, as in `torch.nn`."""

    device: torch.device | str | None
    dtype: torch.dtype | None


class ManifoldLayer(nn.Module):
    """A layer that computes in its manifold's chart, in at least float32."""

    is_masked = False  # set by `Masked`, so that other layers never look for a mask

    def __init__(self, manifold: Manifold) -> None:
        super().__init__()
        if not isinstance(manifold, Manifold):
            raise TypeError(f"expected a manifold such as SPD(3), got {manifold!r}")
        self.manifold, self.space = manifold, manifold.chart

    def enter(self, x: Tensor) -> Tensor:
        """The points of `x` in `space`."""
        return self.manifold.to_chart(common_tensors([x])[0])

    @property
    def masks(self) -> Masks | None:
        """Those of the pass through the `Masked` network that it is in, if any."""
        return MASKS.get() if self.is_masked else None

    def mask_of(self, x: Tensor) -> Tensor | None:
        """Which points of ``(N, C, *spatial, *point)`` count, ``(N, C, *spatial)``, unless all."""
        if not self.is_masked or (masks := self.masks) is None:
            return None
        mask = masks.of(leading := self.manifold.leading_shape(x))
        return None if mask is None else mask.expand(leading)

    def with_channels(self, x: Tensor, channels: int, spatial: int | None = None) -> Tensor:
        """Checks the shape of `x`, and adds the channel axis that a single channel may omit.

        Args:
            x: The layer's input.
            channels: How many it must have.
            spatial: Its number of spatial axes, or None for any from zero to three.
        """
        leading = self.manifold.leading_shape(x)
        if channels == 1 and len(leading) == 1 + (spatial or 0):
            return x.unsqueeze(1)
        allowed = range(4) if spatial is None else [spatial]
        if len(leading) - 2 not in allowed or leading[1] != channels:
            point = "".join(f", {size}" for size in self.manifold.point_shape)
            raise ValueError(
                f"{type(self).__name__} on {self.manifold} expects "
                f"(N, {channels}, *spatial{point}) with {'0 to 3' if spatial is None else spatial} "
                f"spatial axes, got {tuple(x.shape)}"
            )
        return x

    def replay(self, method: Callable[..., Any], *inputs: Tensor) -> Sequence[Tensor]:
        """``method(self, *inputs)``, which gives tensors: on a small batch, from a recording.

        It may read the layer's public attributes, parameters and `_replayed_buffers`. In training
        it may write to those buffers, but its results must then not depend on them.
        """
        if not self._is_replayable(inputs[0]):
            return method(self, *inputs)
        settings = {name: value for name, value in vars(self).items() if name[0] != "_"}
        if not _are_plain(tuple(map(type, (self, *settings.values())))):
            return method(self, *inputs)
        # A schedule may change a float at every step, so those are operands and no part of the key.
        floats = [name for name, value in settings.items() if type(value) is float]
        numbers = [number(settings.pop(name), inputs[0].dtype, inputs[0].device) for name in floats]
        parameters = {name: p for name, p in self._parameters.items() if p is not None}
        buffers = self._replayed_buffers()

        def on_twin(*tensors: Tensor) -> Sequence[Tensor]:
            twin, rest = object.__new__(type(self)), iter(tensors[len(inputs) :])
            own = [{name: next(rest) for name in names} for names in (floats, parameters, buffers)]
            vars(twin).update(vars(self) | settings | own[0])
            vars(twin).update(
                _parameters=self._parameters | own[1], _buffers=self._buffers | own[2]
            )
            return method(twin, *tensors[: len(inputs)])

        operands, changed = [*inputs, *numbers, *parameters.values()], [*buffers.values()]
        if not self.training:  # copies, since a training step may come before the backward pass
            operands, changed = operands + [buffer.clone() for buffer in changed], []
        key = method, type(self), *settings.items(), *floats, *parameters
        return replayed(on_twin, key, operands, changed) or method(self, *inputs)

    def _is_replayable(self, x: Tensor) -> bool:
        return self.manifold.is_replayable(x)

    def _replayed_buffers(self) -> dict[str, Tensor]:
        return {name: buffer for name, buffer in self._buffers.items() if buffer is not None}

    def extra_repr(self) -> str:
        return repr(self.manifold)


@cache
def _are_plain(kinds: tuple[type, ...]) -> bool:
    """Whether a layer and its attributes hold none of the user's code, and nothing mutable."""
    return all(kind in _PLAIN or is_packaged(kind) for kind in kinds)


def check_positive(**counts: object) -> None:
    """Refuses anything but positive whole numbers."""
    for name, count in counts.items():
        if not is_whole(count, 1):
            raise ValueError(f"{name} must be a positive whole number, got {count!r}")
