"""Putting a standardiser in front of a network for the user's own data, and fitting it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from manifoldnorm.data_prep.columns import GROUPINGS
from manifoldnorm.data_prep.spd.covariances import Covariances
from manifoldnorm.errors import UserError
from manifoldnorm.models.geometry import SPD, Sphere
from manifoldnorm.models.standardisers import (
    ChannelStandardiser,
    RegionStandardiser,
    SignalStandardiser,
    SizeStandardiser,
    Standardiser,
)
from manifoldnorm.models.standardisers.base import Batches
from manifoldnorm.models.standardisers.by_channel import ByChannel
from manifoldnorm.models.training.batches import Samples, cut

from .grouping import Columns
from .sampling import quantile_bins
from .splits import Split

_DECADES = 5  # of variance. Volts and millivolts are six apart


def standardised(
    network: nn.Module, settings: Mapping[str, Any], shape: Sequence[int]
) -> nn.Module:
    """The network behind the standardiser that a set's settings call for, if any."""
    if "signals" in settings:
        return SignalStandardiser(shape[0], network)
    if (scans := settings.get("preprocessing", {})).get("region"):
        as_odfs = scans["representation"] == "odf"
        return RegionStandardiser(Sphere(shape[-1] - 1) if as_odfs else SPD(3), network)
    if "covariances" not in settings:
        return network
    maker = Covariances(**settings["covariances"])
    if maker.version == 1:  # stored shrunk, and divided by one number
        return SizeStandardiser(network, prefix=1e6)
    if maker.holds == "tensors":
        shrinkage = 0.0 if maker.shrinkage == "auto" else maker.shrinkage
        return SizeStandardiser(network, shrinkage=shrinkage)
    return ChannelStandardiser(shape, network, shrinkage=maker.shrinkage)


def fit_standardiser(network: nn.Module, samples: Samples, split: Split, columns: Columns) -> None:
    """Fits a network's standardiser, if it has one, on the training samples."""
    if isinstance(network, ByChannel):
        _check_one_unit(network, samples, columns)
    if isinstance(network, Standardiser):
        labels = split.labels[split.train]
        classes = quantile_bins(labels, 3) if labels.dtype.kind == "f" else labels
        network.fit(_batches(samples, split.train), torch.from_numpy(classes))


def _batches(samples: Samples, rows: np.ndarray) -> Batches:
    chunks = cut(rows, max(1, 2**21 // math.prod(samples.shape[1:])))
    return lambda: (torch.from_numpy(samples.read(chunk)) for chunk in chunks)


def _check_one_unit(standardiser: ByChannel, samples: Samples, columns: Columns) -> None:
    """Refuses a group in microvolts among others in volts, which no network could learn from."""
    if not (names := [name for name in GROUPINGS if name in columns]):
        return
    import pandas as pd  # which `predict` need not wait for

    variances = standardiser.live_variances(_batches(samples, np.arange(samples.shape[0])))
    table = pd.DataFrame(variances.flatten(1).log10().numpy(force=True))
    for name in names:
        levels = table.groupby(np.array(columns[name])).median()
        offsets = levels - levels.quantile(0.5, interpolation="lower")
        far = offsets.where(offsets.abs() > _DECADES)
        for value in far.index[far.count(axis=1) >= max(2, levels.shape[1] / 4)]:
            raise UserError(
                f"{name} {value} has {10 ** far.loc[value].median():.0e} times the others' "
                f"variance in {far.loc[value].count()} channels: bring all samples to one unit"
            )
