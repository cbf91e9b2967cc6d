"""A trained network with its preprocessing."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from manifoldnorm.errors import UserError
from manifoldnorm.fitting.record import ModelRecord
from manifoldnorm.models.standardisers import Standardiser
from manifoldnorm.models.training.batches import Batch, cut
from manifoldnorm.models.training.domains import (
    by_domain,
    is_among,
    known_domains,
    measure,
    piece_size,
    with_new_domains,
)

from .connectomes import read_connectomes
from .domains import calibrated_numbers, check_known, check_not_lone, matched, names_of, numbers_in
from .samples import NewSamples, Reading, Source, read_samples
from .table import Predictions


@dataclass(frozen=True)
class TrainedModel:
    """The network that a run scored or an estimator fitted.

    Attributes:
        network: In eval mode. It maps a batch, as a prepared set stores it, to logits, or to a
            quantity in the standard units of ``record.target_scale``.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(20, 4, 50))
        >>> model = ManifoldClassifier(epochs=1).fit(X, ["rest", "move"] * 10).model_
        >>> model.predict(X[:5]).probabilities.shape
        (5, 2)
    """

    network: nn.Module
    record: ModelRecord
    device: torch.device

    @property
    def class_names(self) -> list[str]:
        """In the order of the logits."""
        return self.record.dataset.class_names

    @property
    def last_linear(self) -> nn.Linear:
        """The layer that turns features into outputs."""
        linear = [layer for layer in self.network.modules() if isinstance(layer, nn.Linear)]
        if not linear:
            raise UserError(f"model={self.record.model} has no linear layer to take features from")
        return linear[-1]

    def to(self, device: torch.device) -> Self:
        """Itself if it is on `device`, and otherwise a copy there."""
        if device == self.device:
            return self
        return replace(self, network=copy.deepcopy(self.network).to(device), device=device)

    @property
    def domain_columns(self) -> list[str]:
        """Those that made a domain in training. A model without a domain norm has none."""
        return self.record.settings.get("data.domain") or []

    def read(self, samples: Source, **options: Unpack[Reading]) -> NewSamples:
        """New samples, as a prepared set would store them. `predict` has the arguments."""
        reader = read_connectomes if "connectomes" in self.record.dataset.settings else read_samples
        return reader(samples, self.record, options)

    def predict(
        self,
        samples: Source,
        *,
        domain: ArrayLike | None = None,
        calibrate: Source | None = None,
        **options: Unpack[Reading],
    ) -> Predictions:
        """Predicts for new samples, given as the training data was.

        Args:
            samples: Matrices, signals or clips, as an array or in a ``.npz`` or ``.npy``; a file or
                a folder of EEG or connectomes; a diffusion scan or an HCP subject's folder; or a
                prepared set.
            domain: For a domain norm, one for all samples or each one's. By default a file's
                columns say.
            calibrate: Unlabelled samples that measure the domains, for this call alone.
            options: See `Reading`.

        Raises:
            UserError: The samples are unusable, unlike those of the run, or of an unknown domain.
        """
        new, model = self.read(samples, **options), self
        names = names_of(new, self.domain_columns, domain) if self.domain_columns else None
        if calibrate is not None:
            model = replace(self, network=copy.deepcopy(self.network))
            others = self.read(calibrate, **options)
            model.measure(others, matched(names_of(others, self.domain_columns, None), names or []))
        return Predictions.of(model.outputs(new, names), [*map(str, new.ids)], self.record)

    def adapt(
        self, samples: Source, *, domain: ArrayLike | None = None, **options: Unpack[Reading]
    ) -> Self:
        """Adds unlabelled samples, even one, to what the domain norm knows of their domains."""
        new = self.read(samples, **options)
        self.measure(new, names_of(new, self.domain_columns, domain))
        return self

    def measure(self, samples: NewSamples, names: Sequence[str]) -> None:
        """`adapt`, for samples that have been read."""
        if not self.domain_columns:
            raise UserError("only a model with norm=domain can be calibrated, and this has another")
        numbers = calibrated_numbers(names)
        measure(self.network, self._by_domain(samples, np.arange(len(names)), numbers))

    def outputs(
        self, samples: NewSamples, names: Sequence[str] | None = None, measure_new: bool = False
    ) -> Tensor:
        """The network's outputs, on the CPU.

        Args:
            names: The samples' domains, for a domain norm.
            measure_new: Whether an unknown domain is measured on these samples, or refused.
        """
        network, numbers = self._for_domains(samples, names, measure_new)
        return self._through(network, samples, numbers)

    def features(self, samples: NewSamples, names: Sequence[str] | None = None) -> Tensor:
        """What `last_linear` reads, ``(N, features)``. An unknown domain is measured."""
        network, numbers = self._for_domains(samples, names, True)
        # A copy, since a hook on the original would see other threads too.
        own, seen = replace(self, network=copy.deepcopy(network)), []
        own.last_linear.register_forward_pre_hook(lambda _, given: seen.append(given[0].cpu()))
        self._through(own.network, samples, numbers)
        return torch.cat(seen).reshape(len(samples.ids), -1)

    def _for_domains(
        self, samples: NewSamples, names: Sequence[str] | None, measure_new: bool
    ) -> tuple[nn.Module, np.ndarray | None]:
        """A network that knows the samples' domains, and their numbers in it."""
        if names is None:
            return self.network, None
        numbers = numbers_in(known := known_domains(self.network), names)
        new = ~is_among(numbers, known)
        if not measure_new:
            check_known(names, new)
        elif new.any():
            check_not_lone(names, new)
            batches = self._by_domain(samples, np.flatnonzero(new), numbers)
            return with_new_domains(self.network, batches), numbers
        return self.network, numbers

    @torch.inference_mode()
    def _through(
        self, network: nn.Module, samples: NewSamples, numbers: np.ndarray | None
    ) -> Tensor:
        indices = np.arange(len(samples.ids))
        # As in training, since rounding depends on a batch's size.
        pieces = cut(indices, self.record.settings["trainer.batch_size"])
        batches = self._batches(samples, pieces, numbers)
        outputs = torch.cat([batch.through(network).cpu() for batch in batches])
        for index in indices[~outputs.isfinite().all(1).numpy()]:
            raise UserError(f"the network's output for sample {samples.ids[index]} is not finite")
        return outputs

    def _by_domain(
        self, samples: NewSamples, rows: np.ndarray, numbers: np.ndarray
    ) -> Iterator[Batch]:
        pieces = by_domain(rows, numbers, piece_size(self.record.dataset.shape))
        return self._batches(samples, pieces, numbers)

    def _batches(
        self, samples: NewSamples, pieces: list[np.ndarray], numbers: np.ndarray | None
    ) -> Iterator[Batch]:
        """In the training samples' units, and with no target."""

        def stored() -> Iterator[Tensor]:
            return (torch.from_numpy(samples.read(piece)).to(self.device) for piece in pieces)

        network = self.network
        units = network.other_units(stored) if isinstance(network, Standardiser) else None
        for piece, values in zip(pieces, stored(), strict=True):
            columns = {} if numbers is None else {"domain": torch.from_numpy(numbers[piece])}
            yield Batch(values if units is None else values / units, torch.empty(0), None, columns)
