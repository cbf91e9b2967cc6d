"""Learned temporal and spatial filters, and the covariances of what they pass."""

import math

import torch
from torch import Tensor, nn

from ...linalg.engine import Expr, constant, formula, has_cpu_kernels
from ...linalg.engine.expression import row_products

_FEW_CHANNELS = 32
_LOWEST_HZ, _HIGHEST_HZ = 2.0, 45.0  # of the bands that the filters start as


class FilteredCovariance(nn.Module):
    """Each branch filters every channel in time, and mixes the results into a few signals.

    It works on spectra, where a filter is a product and the covariance follows from Parseval's
    identity. The filters start as a bank of bands, dealt out to the branches in turn.

    Args:
        filters: Temporal filters in each branch.
        signals: The size of each branch's matrices.
        taps: The length of a temporal filter.
        size: The length of the Fourier transform.
        ridge: The share of its mean variance that is added to a matrix's diagonal.
    """

    def __init__(
        self,
        channels: int,
        branches: int,
        filters: int,
        signals: int,
        *,
        taps: int,
        sfreq: float,
        size: int,
        ridge: float,
    ) -> None:
        super().__init__()
        self.size, self.ridge = size, ridge
        bank = _band_passes(branches * filters, taps, sfreq).view(filters, branches, taps)
        self.temporal = nn.Parameter(bank.transpose(0, 1).contiguous())
        maps = [nn.init.orthogonal_(torch.empty(signals, filters, channels)) for _ in bank[0]]
        self.spatial = nn.Parameter(torch.stack(maps))

    def forward(self, spectra: Tensor) -> Tensor:
        """From complex ``(N, channels, bins)`` to ``(N, branches, signals, signals)``."""
        responses = torch.fft.rfft(nn.functional.normalize(self.temporal, dim=-1), self.size)
        is_few = spectra.shape[1] <= _FEW_CHANNELS
        route = _from_cross_spectra if is_few else _from_mixed_signals
        covariances = route(spectra, responses, self.spatial) / spectra.shape[-1]
        # A sample that is flat throughout still gets a matrix.
        floor = self.ridge * covariances.diagonal(0, 2, 3).mean(-1, keepdim=True) + 1e-12
        return covariances + torch.diag_embed(floor.expand(covariances.shape[:-1]))


def _from_cross_spectra(spectra: Tensor, responses: Tensor, spatial: Tensor) -> Tensor:
    """Mixes last, so the cross-spectra need no gradient. They grow with the channels' square."""
    (count, channels, _), (branches, signals, filters, _) = spectra.shape, spatial.shape
    gains = (responses[:, :, None] * responses[:, None].conj()).flatten(0, 2)
    real, imag = spectra.real.contiguous(), spectra.imag.contiguous()
    pairs, signs = _pairs(channels, spectra.device)

    def as_matrices(sums: Tensor) -> Tensor:
        return sums.index_select(1, pairs).movedim(2, 0)

    if filters == 1 and has_cpu_kernels(real):  # with few gains, the products stay in the cache
        filtered = as_matrices(_passed_in_phase(real, imag, gains.real.T))
    else:
        filtered = as_matrices(_in_phase(real, imag) @ gains.real.T.contiguous())
    if filters > 1:  # two filters may differ in phase
        skew = as_matrices(_in_quadrature(real, imag) @ gains.imag.T.contiguous())
        filtered = filtered - skew * signs
    filtered = filtered.reshape(branches, filters, filters, count, channels, channels)
    maps = spatial.flatten(2)
    rows = maps @ filtered.permute(0, 1, 4, 3, 2, 5).reshape(branches, filters * channels, -1)
    mixed = rows.view(branches, signals * count, -1) @ maps.mT
    return mixed.view(branches, signals, count, signals).permute(2, 0, 1, 3)


@formula(2, 2)
def _in_phase(real: Expr, imag: Expr) -> Expr:
    return row_products(real, real) + row_products(imag, imag)


@formula(2, 2)
def _in_quadrature(real: Expr, imag: Expr) -> Expr:
    return row_products(imag, real) - row_products(real, imag)


@formula(2, 2, 2)
def _passed_in_phase(real: Expr, imag: Expr, gains: Expr) -> Expr:
    """Its gradient is written so that only small matrices are transposed."""
    products = _in_phase.function(real, imag)
    return (products @ gains).with_gradient(
        (products, gains), lambda g: (g @ gains.T, (g.T @ products).T)
    )


@constant
def _pairs(channels: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each entry of a matrix its pair's number, and -1 if that has the channels swapped."""
    column = torch.arange(channels, device=device)
    high, low = torch.maximum(column[:, None], column), torch.minimum(column[:, None], column)
    return (high * (high + 1) // 2 + low).flatten(), torch.where(low == column, 1, -1).flatten()


def _from_mixed_signals(spectra: Tensor, responses: Tensor, spatial: Tensor) -> Tensor:
    mixed = spatial.flatten(0, 2) @ torch.view_as_real(spectra).flatten(2)
    mixed = torch.view_as_complex(mixed.view(len(spectra), *spatial.shape[:3], -1, 2))
    passed = torch.view_as_real((mixed * responses[:, None]).sum(3)).flatten(3)
    return passed @ passed.mT


def _band_passes(count: int, taps: int, sfreq: float) -> Tensor:
    """Wavelets whose bands adjoin, and widen with the root of their frequency."""
    highest = min(_HIGHEST_HZ, 0.45 * sfreq)
    lowest = highest * _LOWEST_HZ / _HIGHEST_HZ
    edges = torch.linspace(lowest**0.5, highest**0.5, count + 1)[:, None] ** 2
    phase = 2 * math.pi * (torch.arange(taps) - taps // 2) / sfreq
    envelope = torch.exp(-((edges.diff(dim=0) / 2 * phase) ** 2) / 2)
    window = torch.hann_window(taps + 2, periodic=False)[1:-1].sqrt()
    waves = torch.cos((edges[1:] + edges[:-1]) / 2 * phase) * envelope * window
    return nn.functional.normalize(waves, dim=-1)
