"""Domain norm: each subject, session or site is normalised by itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Unpack

import torch
from torch import Tensor, nn

from ..geometry import Manifold
from ..geometry.means import Pool
from .domain_sets import DomainSets, checked_domains
from .masks import within
from .norm import NormOptions
from .tracking import TrackingNorm

_DOMAIN: ContextVar[Tensor | None] = ContextVar("domain", default=None)


class _Known(NamedTuple):
    """A row for each domain. The fields are the layer's buffers."""

    domains: Tensor
    trained: Tensor
    counts: Tensor
    running_mean: Tensor
    running_var: Tensor


class ManifoldDomainNorm(TrackingNorm):
    """Pools each domain's samples and positions, in each channel; see `ManifoldGroupNorm`.

    Training centres each domain of a batch at its own mean, and keeps running statistics for it.
    Eval mode uses those. A domain that has none is measured on its samples in the batch, or once
    and for all by `adapt`. Few samples give a noisy mean, so it leans on the training domains'.

    Args:
        manifold: Where the points lie.
        num_channels: C, for inputs of shape ``(N, C, *spatial, *point)``, which it keeps.
        momentum: The share of a domain's past that each of its batches replaces; None keeps all.
        prior: As how many samples the training domains count when a new domain is measured, and
            a domain's running statistics when a training batch is.
        track_running_stats: Without them, training keeps nothing, and every domain stays new
            until it is adapted to.

    Attributes:
        domains: The numbers of the domains that it knows, sorted. The other buffers follow them.
        trained: Which of those were trained on.
        counts: How many samples their statistics rest on.
        running_mean: ``(domains, C, *point)``, in the manifold's chart.
        running_var: ``(domains, C)``. Only `normalize_variance` measures it.
        batch_weight: Below 1, training centres that much nearer to the running mean.

    Examples:
        >>> norm = ManifoldDomainNorm(SPD(3), 1)
        >>> x = SPD(3).sample(torch.eye(3), 0.3, 20)
        >>> centred = norm(torch.cat([x, 100 * x]), torch.tensor([7] * 20 + [12] * 20))
        >>> torch.allclose(centred[:20], centred[20:], atol=1e-4)
        True
    """

    domains: Tensor
    trained: Tensor
    counts: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        manifold: Manifold,
        num_channels: int,
        *,
        momentum: float | None = 0.1,
        prior: float = 0.5,
        track_running_stats: bool = True,
        **options: Unpack[NormOptions],
    ) -> None:
        super().__init__(manifold, num_channels, momentum, track_running_stats, **options)
        if not 0 <= prior < float("inf"):
            raise ValueError(f"prior must be a number of samples, got {prior}")
        self.prior, self.batch_weight = prior, 1.0
        self._keeping: Literal["new", "trained"] | None = None
        counts, variances = self._statistic(options, 0), self._statistic(options, 0, num_channels)
        origin = self.space.origin(counts.dtype, counts.device)
        means = origin.expand(0, num_channels, *origin.shape).clone()
        empty = _Known(counts.long(), counts.bool(), counts, means, variances)
        for name, buffer in empty._asdict().items():
            self.register_buffer(name, buffer)

    def forward(self, x: Tensor, domain: Tensor | int | None = None) -> Tensor:
        """Normalises `x`, keeping its shape.

        Args:
            x: ``(N, C, *spatial, *point)``.
            domain: Any whole number for each sample, or one for all. Inside a `ByDomain` it may
                be left out.
        """
        points = self._points(x)
        given = checked_domains(_DOMAIN.get() if domain is None else domain, points)
        if not (self.training or self._keeping) and (row := self._only_row(given)) is not None:
            mean = self.running_mean[row, :, None, None].to(points.dtype)
            spread = self.running_var[row, :, None, None].to(points.dtype)
            return self.replay(ManifoldDomainNorm._as_known, points, mean, spread)[0].reshape(
                x.shape
            )
        sets = DomainSets.of(given, self._group if self.training else None)
        if not len(sets.domains):
            return self.manifold.from_chart(points).reshape(x.shape)
        points, known = sets.gather(points), self._look_up(sets.domains, points)
        mean, variance = known.running_mean[:, :, None, None], known.running_var[..., None, None]
        if (weight := self._weight(known, sets.counts.to(points.dtype))) is None:
            (points,) = self.replay(ManifoldDomainNorm._as_known, points, mean, variance)
            return sets.scatter(points).reshape(x.shape)
        shares = sets.weights(points)
        if (mask := self.mask_of(x)) is not None:
            inside = self._sets(
                sets.gather(mask.reshape(*mask.shape[:2], 1, mask.shape[2:].numel()))
            )
            shares = within(self._pool_of(shares), inside).weights
        inputs = points, shares, weight.view(-1, 1, 1, 1), mean, variance
        points, mean, variance = self.replay(ManifoldDomainNorm._mixed, *inputs)
        if (self.training and self.track_running_stats) or self._keeping:
            self._keep(known, sets.counts, mean.detach()[:, :, 0, 0], variance.detach())
        return sets.scatter(points).reshape(x.shape)

    def adapt(self, x: Tensor, domain: Tensor | int) -> Tensor:
        """Adds unlabelled samples, even one, to their domains' statistics, and normalises them."""
        with adapting(self):
            return self(x, domain)

    def reset_running_stats(self) -> None:
        """Forgets every domain."""
        self._set(_Known(*(buffer[:0] for buffer in self._known)))

    @property
    def _known(self) -> _Known:
        return _Known(*(getattr(self, name) for name in _Known._fields))

    def _set(self, known: _Known) -> None:
        with torch.inference_mode(False):
            for name, buffer in known._asdict().items():
                setattr(self, name, buffer.clone())

    def _only_row(self, domain: Tensor) -> int | None:
        """The row of a batch that is all of one known domain, as in decoding trial by trial."""
        numbers, known = {*domain.tolist()}, self.domains.tolist()
        return known.index(*numbers) if len(numbers) == 1 and numbers <= {*known} else None

    def _look_up(self, domains: Tensor, like: Tensor) -> _Known:
        """The rows of these domains. A new one has the training domains' average, and no count."""
        known = _Known(*(b.to(like.dtype) if b.is_floating_point() else b for b in self._known))
        rows = torch.searchsorted(known.domains, domains)
        if not (found := torch.isin(domains, known.domains)).all():
            known = _Known(*map(torch.cat, zip(known, self._average(known), strict=True)))
            rows = rows.where(found, -1)
        return _Known(domains, *(buffer[rows] for buffer in known[1:]))

    def _average(self, known: _Known) -> _Known:
        """One row that stands for any new domain."""
        means, variances = known.running_mean[known.trained], known.running_var[known.trained]
        if len(means):
            mean, variance = self.space.mean(means)[None], variances.mean(0, keepdim=True)
        else:
            mean = self.space.origin(means.dtype, means.device).expand(1, *means.shape[1:])
            variance = variances.new_ones(1, self.num_channels)
        return _Known._make([*(buffer.new_zeros(1) for buffer in known[:3]), mean, variance])

    def _weight(self, known: _Known, counts: Tensor) -> Tensor | None:
        """How far each domain's centre is from its row towards these samples' mean, if any is."""
        is_new = known.counts == 0
        if self.training:
            return (self.batch_weight * counts / (counts + self.prior)).masked_fill(is_new, 1)
        if self._keeping:
            return counts / (counts + self._past(known))
        return is_new * counts / (counts + self._past(known)) if is_new.any() else None

    def _past(self, known: _Known) -> Tensor:
        """As how many samples each row counts beside new ones."""
        if self.training:
            return known.counts * (1 - (self.momentum or 0))
        leans = self._keeping != "trained" and bool(self.trained.any())
        return known.counts.masked_fill(known.counts == 0, self.prior * leans)

    def _as_known(self, points: Tensor, mean: Tensor, variance: Tensor) -> tuple[Tensor]:
        return (self._normalised(points, mean, variance, False),)

    def _mixed(
        self, points: Tensor, shares: Tensor, weight: Tensor, old: Tensor, variance: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Normalises by a mixture, whose mean and variance it also returns.

        The samples, each by its `shares`, count by `weight`, and the `old` rows by the rest.
        """
        space, pool = self.space, self._pool_of(shares)
        measured = self._mean(points, pool)
        # A row of no weight may be far from the samples, or on a sphere opposite them.
        old = torch.where(space.per_point(weight == 1), measured.detach(), old)
        mean = space.geodesic(old, measured, weight)
        if self.normalize_variance:
            new = self._variance(space.squared_dist(mean, points), pool)
            variance = torch.lerp(variance + space.squared_dist(mean, old), new, weight)
        return self._normalised(points, mean, variance, True), mean, variance

    def _pool_of(self, shares: Tensor) -> Pool:
        return Pool(shares, self.space.set_axis, False, self._group if self.training else None)

    def _replayed_buffers(self) -> dict[str, Tensor]:
        return {}

    def _keep(self, old: _Known, counts: Tensor, mean: Tensor, variance: Tensor) -> None:
        """Stores the domains' new rows, but none that is not finite."""
        total, variance = counts + self._past(old), variance[..., 0, 0]
        if self.training:
            step, is_new = (counts / total)[:, None], self.space.per_point(old.counts[:, None] == 0)
            mean = self.space.geodesic(torch.where(is_new, mean, old.running_mean), mean, step)
            variance = torch.lerp(old.running_var, variance, step)
        trained = old.trained | (self.training or self._keeping == "trained")
        valid = mean.flatten(1).isfinite().all(1) & variance.isfinite().all(1)
        self._widen(mean.dtype)
        new = _Known(old.domains, trained, total, mean, variance)
        others = ~torch.isin(self.domains, old.domains[valid])
        pairs = zip(self._known, new, strict=True)
        joined = [torch.cat([kept[others], rows[valid].to(kept.dtype)]) for kept, rows in pairs]
        order = joined[0].argsort()
        self._set(_Known(*(buffer[order] for buffer in joined)))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        if isinstance(stored := state.get(f"{prefix}domains"), Tensor):
            self._set(_Known(*(b.new_zeros(len(stored), *b.shape[1:]) for b in self._known)))
        super()._load_from_state_dict(state, prefix, *rest)


class ByDomain(nn.Module):
    """Hands ``forward(x, domain)``'s domains to each `ManifoldDomainNorm` inside a network.

    Examples:
        >>> network = ByDomain(torch.nn.Sequential(ManifoldDomainNorm(SPD(3), 1), LogEig()))
        >>> network(SPD(3).sample(torch.eye(3), 0.3, 8), torch.arange(8) % 2).shape
        torch.Size([8, 3, 3])
    """

    columns = ("domain",)

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, domain: Tensor) -> Tensor:
        """The network's output."""
        token = _DOMAIN.set(domain)
        try:
            return self.network(x)
        finally:
            _DOMAIN.reset(token)


def domain_norms(network: nn.Module) -> list[ManifoldDomainNorm]:
    """All that a network holds."""
    return [layer for layer in network.modules() if isinstance(layer, ManifoldDomainNorm)]


@contextmanager
def adapting(network: nn.Module, *, as_trained: bool = False) -> Iterator[None]:
    """Runs a network in eval mode, while its domain norms add what they see to their statistics.

    Args:
        network: Any module that holds some.
        as_trained: Counts the domains among the training domains, which lean on no others.

    Examples:
        >>> network = ByDomain(ManifoldDomainNorm(SPD(3), 1))
        >>> with adapting(network):
        ...     _ = network(SPD(3).sample(torch.eye(3), 0.3, 8), torch.tensor(99))
        >>> network.network.domains
        tensor([99])
    """
    modes = {module: module.training for module in network.modules()}
    network.eval()
    for norm in (norms := domain_norms(network)):
        norm._keeping = "trained" if as_trained else "new"
    try:
        with torch.no_grad():
            yield
    finally:
        for norm in norms:
            norm._keeping = None
        for module, mode in modes.items():
            module.training = mode
