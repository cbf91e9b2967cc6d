"""Diffusion MRI scans to fields of ODFs or tensors, one at a time or as a labelled cohort."""

from .settings import Preprocessing, Scan
from .volume import odf_volume, preprocess, tensor_volume

__all__ = ["Preprocessing", "Scan", "odf_volume", "preprocess", "tensor_volume"]
