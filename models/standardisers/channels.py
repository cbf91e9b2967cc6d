"""A unit for each channel, as the covariances of sensors have."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from .base import MARGIN, Batches
from .by_channel import BROKEN, ByChannel, outer, regression, size_and_gaps, tells

_WEAKEST = 0.1  # the least mean variance left to a direction, where a channel's is one
_RIDGE = 1e-4
_SINGULAR_RIDGE = 0.1
_ROUNDING = 1e-12  # a direction with less of the largest variance holds nothing
_REFINEMENTS = 3


class ChannelStandardiser(ByChannel):
    """Makes covariances positive definite, and the same in whatever unit each channel comes.

    1. Each channel is divided by its median deviation in training.
    2. A channel that is flat in a sample is filled in by regression on the others, and a direction
       that it has lost, as to ICA or a reference, gets the mean's variance. A gap that told the
       class in training stays visible.
    3. Directions that are weak in the training samples' mean are amplified. Those in which no
       training sample varies, such as a flat channel or an average reference's, get the
       sample's median variance: near zero, they would rule every distance.
    4. The matrix is shrunk towards that mean, at its own size.

    On what varied in training, the other steps can be undone, so no difference between classes is
    lost. The matrices of a field share these statistics over its spatial axes.

    Args:
        shape: A sample's, ``(C, *spatial, n, n)``.
        shrinkage: The share of the mean in step 4. ``"auto"`` is 10⁻⁴, or 0.1 if most samples
            are singular in directions of their own, as with fewer time points than channels.

    Attributes:
        precision: The inverse of the mean after step 1.
        gain: Step 3, as a congruence.
        unused: The projector on the directions that never varied.
        target: The mean after `gain`.
        whitener: The inverse square root of `target`, where that varies.
        floor: The share of the mean's variance below which a direction counts as lost, ``(C,)``.
        amount: The shrinkage in use.

    Examples:
        >>> x = torch.randn(64, 1, 4, 100, dtype=torch.float64)
        >>> standardiser = ChannelStandardiser((1, 4, 4))
        >>> standardiser.fit(lambda: [x @ x.mT])
        >>> standardiser(x @ x.mT).shape
        torch.Size([64, 1, 4, 4])
    """

    precision: Tensor
    gain: Tensor
    unused: Tensor
    target: Tensor
    whitener: Tensor
    floor: Tensor
    amount: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        network: nn.Module | None = None,
        *,
        shrinkage: float | Literal["auto"] = "auto",
    ) -> None:
        fields, n = shape[0], shape[-1]
        super().__init__(fields, n, network)
        self.shrinkage = shrinkage
        self._shape = tuple(shape)
        for name in ("precision", "gain", "target", "whitener"):
            self.register_buffer(name, torch.eye(n, dtype=torch.float64).repeat(fields, 1, 1, 1))
        self.register_buffer("unused", torch.zeros_like(self.gain))
        self.register_buffer("floor", torch.zeros(fields, dtype=torch.float64))
        self.register_buffer("amount", torch.zeros((), dtype=torch.float64))

    def fit(self, batches: Batches, classes: Tensor | None = None) -> None:
        self._fit_units(batches)

        # Filling in needs the mean, and the mean needs filled samples: expectation-maximisation.
        self.precision.copy_(torch.eye(self._shape[-1]))
        gaps = torch.cat([self._scaled(batch)[2].all(2) for batch in batches()])
        self.telling.copy_(tells(gaps, classes))
        for _ in range(1 + _REFINEMENTS if gaps.any() else 1):
            powers, axes = torch.linalg.eigh(self._mean(batches))
            self.precision.copy_(_matrix(axes, 1 / powers.clamp(min=1 / BROKEN)))
        varies = powers > _ROUNDING * powers[..., -1:]
        lifted = powers.clamp(min=_WEAKEST)
        self.gain.copy_(_matrix(axes, torch.where(varies, lifted / powers, 0).sqrt()))
        self.target.copy_(_matrix(axes, lifted * varies))
        self.unused.copy_(_matrix(axes, 1 - varies.double()))
        self.whitener.copy_(_matrix(axes, lifted.rsqrt() * varies))

        weakest = torch.cat([self._weakest(batch) for batch in batches()])
        each = weakest.movedim(1, 0).flatten(1)
        singular = each.median(1).values < 1 / BROKEN
        floor = _lowest_before_gap(each) / MARGIN
        lost = (weakest < floor[:, None]).any(2)
        self.floor.copy_(floor.masked_fill(singular | tells(lost, classes), 0))
        if self.shrinkage == "auto":
            self.amount.fill_(_SINGULAR_RIDGE if singular.any() else _RIDGE)
        else:
            self.amount.fill_(self.shrinkage)

    def standardise(self, x: Tensor) -> Tensor:
        lifted, size = self._lifted(x)
        shrunk = torch.lerp(self._restored(lifted, size), size * self.target, self.amount)
        shrunk = shrunk + size * self.unused
        return ((shrunk + shrunk.mT) / 2).reshape(x.shape).to(x.dtype)

    def other_units(self, batches: Batches) -> Tensor:
        factors = self._other_variances(batches)
        spatial = [1] * (len(self._shape) - 3)
        return outer(factors.sqrt()).reshape(len(factors), *spatial, *self._shape[-2:])

    def _flattened(self, x: Tensor) -> Tensor:
        """``(N, C, positions, n, n)``, beside the buffers."""
        return x.to(self.gain).reshape(len(x), self._shape[0], -1, *self._shape[-2:])

    def _variances(self, x: Tensor) -> Tensor:
        return _diagonal(self._flattened(x)).mean(2)

    def _scaled(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Step 1, each matrix's median variance as its size, and marks on channels far from it."""
        x = self._flattened(x) * outer(self._gains[:, None])
        size, gaps = size_and_gaps(_diagonal(x), self.variances[1, :, None] > 0)
        return x, size[..., None], gaps

    def _filled(self, x: Tensor, noisy: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Steps 1 and 2, and the size of each matrix.

        The channels marked `noisy`, by default all, also get the variance that regression misses.
        """
        x, size, gaps = self._scaled(x)
        if gaps.any():
            some = gaps.any(-1)
            precision, lost = self.precision.expand_as(x)[some], gaps[some].to(x.dtype)
            filling, unexplained = regression(precision, lost)
            explained = filling @ (x[some] * outer(1 - lost)) @ filling.mT
            if noisy is not None:
                unexplained = unexplained * outer(noisy.expand_as(gaps)[some])
            x = x.index_put((some,), explained + size[some] * unexplained)
        return x, size

    def _mean(self, batches: Batches) -> Tensor:
        """Of matrices of one trace, so that no artefact rules it. Its channels are near one."""
        total = torch.zeros_like(self.gain)
        for batch in batches():
            x, _ = self._filled(batch)
            traces = _diagonal(x).sum(-1)[..., None, None]
            total += (x / traces).nan_to_num().sum((0, 2))[:, None]
        live = (self.variances[1] > 0).sum(-1)[:, None]
        return (total * (live / _diagonal(total).sum(-1))[..., None, None]).nan_to_num()

    def _lifted(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """All but the lost directions and the shrinkage, and the size of each matrix."""
        filled, size = self._filled(x, ~self.telling[:, None])
        return self.gain @ filled @ self.gain, size

    def _relative(self, lifted: Tensor, size: Tensor) -> Tensor:
        """In the frame where the mean is the identity."""
        return self.whitener @ (lifted.detach() / size.detach()) @ self.whitener + self.unused

    def _weakest(self, x: Tensor) -> Tensor:
        """The least variance of each matrix in any direction, as a share of the mean's."""
        return torch.linalg.eigvalsh(self._relative(*self._lifted(x)))[..., 0]

    def _restored(self, lifted: Tensor, size: Tensor) -> Tensor:
        """With the mean's variance in each direction that is below the `floor`."""
        floor = self.floor[:, None, None, None]
        # Few matrices have one, and a Cholesky factor finds those ten times as fast as a spectrum.
        margin = torch.addcmul(lifted, size, self.unused - floor * self.target).detach()
        some = (torch.linalg.cholesky_ex(margin).info > 0) & (floor[..., 0, 0] > 0)
        if not some.any():
            return lifted
        powers, axes = torch.linalg.eigh(self._relative(lifted, size)[some])
        axes = (self.target @ self.whitener).expand_as(lifted)[some] @ axes
        lost = powers < floor.expand_as(size)[some][..., 0]
        return lifted.index_put((some,), size[some] * _matrix(axes, lost.to(axes)), accumulate=True)


def _lowest_before_gap(values: Tensor) -> Tensor:
    """Going down from each row's median, the last value before a step of `MARGIN`.

    A weak source makes a tail without such a step, and has to be kept.
    """
    lower = values.sort().values[:, : (values.shape[1] + 1) // 2].clamp(min=0)
    below_gap = (lower * MARGIN <= lower.roll(-1, 1))[:, :-1].flip(1).cummax(1).values.sum(1)
    return lower.gather(1, below_gap[:, None])[:, 0]


def _diagonal(x: Tensor) -> Tensor:
    return x.diagonal(dim1=-2, dim2=-1)


def _matrix(axes: Tensor, values: Tensor) -> Tensor:
    return axes * values[..., None, :] @ axes.mT
