"""Diffusion MRI scans to fields of ODFs or tensors, one at a time or as a labelled cohort."""

from .location import Location
from .settings import FittedScan, Preprocessing, Scan
from .volume import fitted_volume, odf_volume, preprocess, tensor_volume

__all__ = [
    "FittedScan",
    "Location",
    "Preprocessing",
    "Scan",
    "fitted_volume",
    "odf_volume",
    "preprocess",
    "tensor_volume",
]
