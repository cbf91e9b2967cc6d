"""A scan opened for fitting, whether it holds a signal or fitted tensors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from manifoldnorm.errors import UserError

from .conventions import fsl_gradients
from .fit import Fit
from .fitted import FittedTensors
from .images import Image
from .odf import odf_fit
from .settings import AnyScan, FittedScan, Preprocessing, Scan
from .tensors import TensorFit


@dataclass(frozen=True)
class OpenScan:
    """An image and its model.

    Attributes:
        volumes: Those that the fits take.
        tensor_fit: Builds the fit for a map of FA.
        check: Refuses the values of the sample's voxels, if they cannot be what they are said to.
    """

    image: Image
    fit: Fit
    tensor_fit: Callable[[], Fit]
    volumes: np.ndarray | slice
    check: Callable[[np.ndarray], None] = lambda values: None


def open_scan(scan: AnyScan, settings: Preprocessing) -> OpenScan:
    """Reads the header and any gradients, and builds the model that `settings` choose."""
    if isinstance(scan, FittedScan):
        fit = FittedTensors(image := Image(scan.image), settings)
        return OpenScan(image, fit, lambda: fit, slice(None), fit.check)
    return _open_signal(scan, settings)


def _open_signal(scan: Scan, settings: Preprocessing) -> OpenScan:
    gradients, convention = fsl_gradients(scan, settings.convention)
    image = Image(scan.dwi)
    if image.volumes != len(gradients.bvals):
        raise UserError(
            f"{scan.dwi}: {image.volumes} volumes, but {scan.bvals.name} has {len(gradients.bvals)}"
        )
    traces = gradients.traces
    gradients = replace(gradients, bvecs=image.orient(gradients.bvecs))[~traces]
    try:
        as_odfs = settings.representation == "odf"
        fit = odf_fit(gradients, settings) if as_odfs else TensorFit(gradients, settings.shell)
    except UserError as error:
        raise UserError(f"{scan.bvals}: {error}") from None
    if convention:
        fit.notes["convention"] = convention
    if traces.any():
        fit.notes["trace_volumes"] = np.flatnonzero(traces).tolist()
    volumes = ~traces if traces.any() else slice(None)
    return OpenScan(image, fit, partial(TensorFit, gradients), volumes)
