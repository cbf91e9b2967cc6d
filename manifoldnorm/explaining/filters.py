"""What the learned filters of FilterNet and TSMNet pass, and from where."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from manifoldnorm.models.networks import FilterNet, TSMNet
from manifoldnorm.models.standardisers import SignalStandardiser

from .association import Decisions, Read
from .signals import Spectra, covariances
from .sources import Sources, peaking_at_one, source_patterns

_LEAST = 4  # filters to show of a network with few branches


@dataclass(frozen=True)
class FilterBank:
    """A network's linear stages, from the stored signals to those whose covariances it takes.

    Attributes:
        temporal: Each filter's complex response ``(branches, filters, frequencies)``, with the
            fixed band-pass or whitening.
        spatial: What mixes their outputs, ``(branches, signals, filters, channels)``.
        points: The length of the Fourier transform.
    """

    temporal: np.ndarray
    spatial: np.ndarray
    points: int

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """From ``(n, channels, frequencies)`` to ``(n, branches, signals, frequencies)``."""
        mixed = self.spatial.reshape(-1, spectra.shape[1]) @ spectra.view(float)
        mixed = mixed.view(complex).reshape(len(spectra), *self.spatial.shape[:3], -1)
        return np.einsum("nbskf,bkf->nbsf", mixed, self.temporal)


@dataclass(frozen=True)
class Filters:
    """In each branch, the mixtures of its signals whose power goes most with the decision.

    Attributes:
        sources: With their patterns on the channels.
        gain: Each one's gain ``(contrasts, branches, sources, frequencies)``, with a peak of 1.
        power: The mean spectrum of what it passes, likewise.
        temporal: The gain of each temporal filter by itself, ``(branches, filters, frequencies)``.
    """

    sources: Sources
    hertz: np.ndarray
    gain: np.ndarray
    power: np.ndarray
    temporal: np.ndarray


@torch.no_grad()
def filter_bank(network: nn.Module) -> FilterBank:
    """That of a network on the CPU, which is or holds a FilterNet or a TSMNet."""
    inner = next((one for one in network.modules() if isinstance(one, FilterNet | TSMNet)), None)
    if isinstance(inner, FilterNet):
        points, learned = inner.whitening.size, inner.covariance
        taps = nn.functional.normalize(learned.temporal, dim=-1)
        fixed = inner.whitening.gain * torch.fft.rfft(taps.new_tensor([1, -1]), points)
        spatial = learned.spatial @ inner.whitening.mixing
    elif isinstance(inner, TSMNet):
        points, fixed = 2 * (len(inner.response) - 1), inner.response
        taps = inner.temporal.weight[None, :, 0].flip(-1)  # torch's convolution correlates
        mixing = inner.bimap.projection @ inner.spatial.weight
        spatial = mixing.unflatten(1, (taps.shape[1], -1))[None]
    else:
        raise ValueError("only FilterNet and TSMNet have a bank of learned filters")
    if isinstance(network, SignalStandardiser):
        spatial = spatial * network.variances[1, 0].rsqrt().nan_to_num(posinf=0)
    temporal = torch.fft.rfft(taps.double(), points) * fixed
    return FilterBank(temporal.numpy(), spatial.double().numpy(), points)


def filter_patterns(
    bank: FilterBank, read: Read, decisions: Decisions, shape: tuple[int, ...], sfreq: float
) -> Filters:
    """For signals of the `shape` ``(channels, time)``.

    A branch's signals are defined only up to their mixing, so they are first unmixed by
    `source_patterns`. A pattern is then the covariance of the channels with the filter's output,
    at any delay, and at each frequency in proportion to the output's power there.
    """
    spectra = Spectra(read, shape, sfreq, bank.points)
    size = max(spectra.size, bank.spatial[..., 0].size * bank.points)
    count = max(1, _LEAST // len(bank.spatial))
    sources = source_patterns(lambda rows: covariances(bank(spectra(rows))), decisions, count, size)
    spatial = np.einsum("cbms,bskh->cbmkh", sources.filters, bank.spatial)
    responses = np.einsum("cbmkh,bkf->cbmhf", spatial, bank.temporal)

    cross, power = np.zeros_like(responses), np.zeros(responses[..., 0, :].shape)
    channels = np.zeros(responses.shape[-2:])
    for rows in (piece for pieces in decisions.pieces(size) for piece in pieces):
        x = spectra(rows)
        passed = np.einsum("cbmhf,nhf->ncbmf", responses, x, optimize=True)
        cross += np.einsum("nhf,ncbmf->cbmhf", x, passed.conj(), optimize=True)
        power += (abs(passed) ** 2).sum(0)
        channels += (abs(x) ** 2).sum(0)

    units = np.sqrt(channels.sum(-1, keepdims=True))
    gains = 1 / np.where(units > 0, units, np.inf)
    weights = np.sqrt(power / (channels * gains**2).sum(0).clip(1e-30))[..., None, :]
    leading = np.linalg.eigh(covariances(cross * gains * weights)).eigenvectors[..., -1]
    return Filters(
        replace(sources, patterns=peaking_at_one(leading * units[:, 0])),
        spectra.hertz,
        peaking_at_one(np.linalg.norm(responses * units, axis=-2)),
        peaking_at_one(power),
        peaking_at_one(abs(bank.temporal)),
    )
