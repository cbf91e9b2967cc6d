"""New samples for a run on connectomes."""

from os import PathLike
from pathlib import Path

import numpy as np
import torch

from manifoldnorm.data_prep import PreparedSet
from manifoldnorm.data_prep.connectomes import read_new_connectomes
from manifoldnorm.data_prep.connectomes.grids import Grid
from manifoldnorm.data_prep.connectomes.matrices import Connectomes
from manifoldnorm.data_prep.manifest import MANIFEST
from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import ModelRecord

from .samples import NewSamples, Reading, Source, read_samples


def read_connectomes(source: Source, record: ModelRecord, options: Reading) -> NewSamples:
    """Reads a file, a folder, a prepared set, or an array for one subject or for each."""
    settings, is_path = record.dataset.settings, isinstance(source, str | PathLike)
    allowed = "pattern" if is_path else "ch_names"
    if others := [key for key, value in options.items() if value is not None and key != allowed]:
        raise UserError(f"{' and '.join(others)} cannot go with these connectomes")
    if not isinstance(source, str | PathLike):
        maker = Connectomes(**settings["connectomes"])
        return NewSamples.of(_matrices(source, maker, [*(options.get("ch_names") or ())]))
    if ((path := Path(source).expanduser()) / MANIFEST).exists():
        if PreparedSet(path).manifest.settings.get("connectomes") != settings["connectomes"]:
            raise UserError(f"{path} was not prepared with the settings of the run's data")
        return read_samples(path, record, options)
    domain = record.settings.get("data.domain") or []
    ids, columns, matrices = read_new_connectomes(path, settings, domain, options.get("pattern"))
    return NewSamples(ids, matrices.__getitem__, columns)


def _matrices(given: np.ndarray | torch.Tensor, maker: Connectomes, names: list[str]) -> np.ndarray:
    arrays = given.numpy(force=True) if isinstance(given, torch.Tensor) else given
    matrices = []
    for index, array in enumerate(
        [arrays] if not len(arrays) or np.ndim(arrays[0]) < 2 else arrays
    ):
        try:
            matrices.append(maker.convert(Grid.of(np.asarray(array), names)))
        except UserError as error:
            raise UserError(f"sample {index} {error}") from None
    return np.array(matrices, np.float32)[:, None]
