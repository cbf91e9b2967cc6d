"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from manifoldnorm.errors import UserError

from ..layers.domain_norm import domain_norms
from ..layers.norm import ManifoldNorm
from ..linalg.engine import reporting_later
from .batches import Batch, Loader, cut, training_steps
from .callbacks import Callback, Metrics, State
from .domains import (
    by_domain,
    drawn_by_domain,
    is_among,
    known_domains,
    measure,
    piece_size,
    with_new_domains,
)
from .graphs import ReplayedStep
from .objectives import Objective
from .ranks import Ranks
from .seeds import Stream, generator, torch_stream
from .step import Step
from .stopping import EarlyStopping, plateaus

_Seen = tuple[Tensor, Tensor, Tensor]  # a batch's outputs, targets and weights


class DivergenceError(ArithmeticError):
    """The loss, the weights or the outputs are no longer finite.

    Examples:
        >>> network, loader = torch.nn.Linear(1, 1), Loader(np.ones((2, 1), "float32"), [0.0, 1.0])
        >>> optimizer = torch.optim.SGD(network.parameters(), lr=1e30)
        >>> Trainer(network, Regression(0, 1), loader, optimizer, 9, 2).fit(np.arange(2))
        Traceback (most recent call last):
        manifoldnorm.models.training.trainer.DivergenceError: training diverged in epoch 2: ...
    """


@dataclass(frozen=True)
class Outputs:
    """What a network gave for some samples, in their order and on the CPU.

    Attributes:
        seconds: How long that took, over all ranks.

    Examples:
        >>> loader = Loader(np.eye(3, dtype="float32"), [0, 1, 1])
        >>> trainer = Trainer(torch.nn.Linear(3, 2), Classification(), loader, None, 1, 8)
        >>> outputs = trainer.evaluate(np.array([2, 0]))
        >>> outputs.values.shape, outputs.target
        (torch.Size([2, 2]), tensor([1, 0]))
    """

    values: Tensor
    target: Tensor
    weight: Tensor
    seconds: float


@dataclass(eq=False)
class Trainer:
    """Trains a network on some of a loader's samples. The caller's random state is left alone.

    A module with a schedule of its own is told each epoch's number, by its ``begin_epoch``.
    On a GPU, the step of a network whose ``capturable`` is true is replayed as a CUDA graph.

    Attributes:
        optimizer: None for a network that has nothing to train. An epoch then only scores it.
        schedule: The learning rate for a step, given it and the number of steps. Without one the
            optimiser keeps its own.
        patience: Stops after so many epochs with no lower validation loss, at the best weights.
        batch_domains: From about how many domains a batch is drawn, if the network has a domain
            norm. The loader then needs the column ``domain``.
        seed: The numbers that decide the order of the batches and any dropout.
        ranks: The processes that share each batch.
        plateau: Halves the `schedule`'s rate whenever more than so many epochs bring no lower
            validation loss.
        epoch_steps: The steps in an epoch, which then passes over the samples as often as that
            takes. By default it is one pass.
        history: The metrics of each finished epoch.
        step: That of the latest `fit`, which tells what became of its graphs.

    Examples:
        >>> x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
        >>> network = torch.nn.Linear(3, 2)
        >>> optimizer = torch.optim.Adam(network.parameters(), 0.1)
        >>> loader = Loader(x, (x[:, 0] > 0).astype(int))
        >>> trainer = Trainer(network, Classification(), loader, optimizer, epochs=9, batch_size=16)
        >>> trainer.fit(np.arange(64))[-1]["train_accuracy"] > 0.9
        True
    """

    network: nn.Module
    objective: Objective
    loader: Loader
    optimizer: torch.optim.Optimizer | None
    epochs: int
    batch_size: int
    schedule: Callable[[int, int], float] | None = None
    max_grad_norm: float | None = None
    patience: int | None = None
    batch_domains: int = 4
    seed: Sequence[int] = (0,)
    ranks: Ranks = field(default_factory=Ranks)
    plateau: int | None = None
    epoch_steps: int | None = None
    history: list[Metrics] = field(init=False, default_factory=list)
    step: ReplayedStep | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._stopping = EarlyStopping(self.patience)
        by_domains = bool(domain_norms(self.network))
        read = {*getattr(self.network, "columns", ()), *["domain"] * by_domains}
        for name in sorted(read - {*self.loader.columns}):
            raise UserError(
                f"the network reads the column {name}: give the Loader columns={{{name!r}: ...}}"
            )
        self._domain = self.loader.columns["domain"] if by_domains else None

    def fit(
        self,
        train: np.ndarray,
        validation: np.ndarray | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> list[Metrics]:
        """Trains the remaining epochs on the samples at `train`, and returns the history.

        Raises:
            DivergenceError: An epoch ended with a loss or weights that are not finite.
        """
        if self.patience is not None and validation is None:
            raise ValueError("patience needs validation samples")
        if self.plateau is not None and (validation is None or self.schedule is None):
            raise ValueError("plateau needs validation samples and a schedule")
        if self.optimizer is not None:
            eager = Step(
                self.network, self.objective, self.optimizer, self.max_grad_norm, self.ranks
            )
            self.step = ReplayedStep(eager, self.loader.device)
        try:
            self._fit(train, validation, callbacks)
        finally:
            if self.step is not None:
                self.step.close()
        if self._stopping.weights is not None:
            self.network.load_state_dict(self._stopping.weights)
        self.network.eval()
        return self.history

    def _fit(
        self, train: np.ndarray, validation: np.ndarray | None, callbacks: Sequence[Callback]
    ) -> None:
        steps = self.epoch_steps or training_steps(len(train), self.batch_size)
        for callback in callbacks:
            callback.on_start(len(self.history), self.epochs, steps)
        while len(self.history) < self.epochs and not self._stopping.is_due(self.history):
            epoch = len(self.history) + 1
            place = *self.seed, epoch, self.ranks.rank
            with torch_stream(Stream.NOISE, *place, device=self.loader.device), reporting_later():
                if self.optimizer is None:
                    metrics = self._score_epoch(epoch, train)
                else:
                    metrics = self._train_epoch(epoch, self._drawn(train, steps, epoch), callbacks)
                    may_be_kept = epoch == self.epochs or self.patience is not None
                    if may_be_kept and self._domain is not None:
                        self._measure_again(train)
                if validation is not None:
                    metrics |= self._means("validation", self.evaluate(validation))
            self.history.append(metrics)
            self._stopping.observe(self.history, self.network)
            state = self.state_dict() if callbacks else {}
            for callback in callbacks:
                callback.on_epoch(metrics, state)

    @torch.no_grad()
    def evaluate(self, indices: np.ndarray) -> Outputs:
        """Runs these samples in eval mode. A domain that is new is first measured on them."""
        self.network.eval()
        started = time.perf_counter()
        with reporting_later():
            network = self.network_for(indices)
            batches = self.loader.batches(cut(self.ranks.shard(indices), self.batch_size))
            outputs = self._gathered([_seen(b, b.through(network)) for b in batches], started)
        if not outputs.values.isfinite().all():
            raise DivergenceError("the network's outputs on held-out samples are not finite")
        return outputs

    def network_for(self, indices: np.ndarray) -> nn.Module:
        """The network or, if some of these samples' domains are new, a copy that measured them."""
        if self._domain is None:
            return self.network
        new = indices[~is_among(self._domain[indices], known_domains(self.network))]
        return with_new_domains(self.network, self._by_domain(new)) if len(new) else self.network

    def state_dict(self) -> State:
        """The state after an epoch. The schedule and the random streams follow from its number."""
        return {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer and self.optimizer.state_dict(),
            "best_network": self._stopping.weights,
            "history": self.history,
        }

    def load_state_dict(self, state: State) -> None:
        """Makes `fit` continue from there, to the weights that it would have reached anyway."""
        self.network.load_state_dict(state["network"])
        if self.optimizer is not None:
            self.optimizer.load_state_dict(state["optimizer"])
        self._stopping.weights = state.get("best_network")
        self.history = list(state["history"])

    def _drawn(self, train: np.ndarray, steps: int, epoch: int) -> list[np.ndarray]:
        rng = generator(Stream.ORDER, *self.seed, epoch)
        size, per_pass = self.batch_size, training_steps(len(train), self.batch_size)
        batches: list[np.ndarray] = []
        while len(batches) < steps:
            if self._domain is None:
                batches += np.array_split(rng.permutation(train), per_pass)
            else:
                piece = max(1, size // self.batch_domains)
                batches += drawn_by_domain(train, self._domain, piece, per_pass, rng)
        return batches[:steps]

    def _measure_again(self, train: np.ndarray) -> None:
        """A domain is in few batches, so its running statistics lag far behind the weights."""
        for norm in domain_norms(self.network):
            norm.reset_running_stats()
        measure(self.network, self._by_domain(train), as_trained=True)

    def _by_domain(self, rows: np.ndarray) -> Iterator[Batch]:
        """Every rank gets all the samples, and so needs no word from the others."""
        assert self._domain is not None
        size = piece_size(self.loader.sample_shape)
        return self.loader.batches(by_domain(rows, self._domain, size))

    def _score_epoch(self, epoch: int, train: np.ndarray) -> Metrics:
        started = time.perf_counter()
        if self._domain is not None:
            new = train[~is_among(self._domain[train], known_domains(self.network))]
            measure(self.network, self._by_domain(new), as_trained=True)
        metrics: Metrics = {"epoch": epoch, **self._means("train", self.evaluate(train))}
        return metrics | {"seconds": time.perf_counter() - started}

    @torch.enable_grad()
    def _train_epoch(
        self, epoch: int, batches: list[np.ndarray], callbacks: Sequence[Callback]
    ) -> Metrics:
        assert self.optimizer is not None and self.step is not None
        started = time.perf_counter()
        self.network.train()
        for module in self.network.modules():
            if callable(begin_epoch := getattr(module, "begin_epoch", None)):
                begin_epoch(epoch)
        seen, norms = [], []
        shards = self.loader.batches([self.ranks.shard(batch) for batch in batches])
        first, steps = (epoch - 1) * len(batches), self.epochs * len(batches)
        share = 1 if self.plateau is None else 0.5 ** plateaus(self.history, self.plateau)
        for step, (whole, shard) in enumerate(zip(batches, shards, strict=True), first):
            if self.schedule is not None:
                for group in self.optimizer.param_groups:
                    group["lr"] = share * self.schedule(step, steps)
            outputs, norm = self.step(shard, len(whole))
            seen.append(_seen(shard, outputs))
            norms.append(norm)
            for callback in callbacks:
                callback.on_step()

        # The epoch's only wait for the device. NaN does not heal, so one look is enough.
        metrics: Metrics = {"epoch": epoch, **self._means("train", self._gathered(seen, started))}
        if not math.isfinite(metrics["train_loss"]) or not _is_finite(self.network):
            raise DivergenceError(
                f"training diverged in epoch {epoch}: the loss or the weights are not finite"
            )
        metrics["lr"] = self.optimizer.param_groups[0]["lr"]
        metrics["grad_norm"] = torch.stack(norms).mean().item()
        if learned := _learned_t(self.network):
            metrics["t"] = learned
        return metrics | {"seconds": time.perf_counter() - started}

    def _gathered(self, seen: list[_Seen], started: float) -> Outputs:
        own = [torch.cat(pieces).cpu() for pieces in zip(*seen, strict=True)]
        shards = self.ranks.gather((own, time.perf_counter() - started))
        parts = zip(*[tensors for tensors, _ in shards if tensors], strict=True)
        values, target, weight = map(torch.cat, parts)
        return Outputs(values, target, weight, sum(seconds for _, seconds in shards))

    def _means(self, part: str, outputs: Outputs) -> Metrics:
        values, weight = outputs.values.double(), outputs.weight
        loss = (self.objective.losses(values, outputs.target) * weight).sum() / weight.sum()
        means = {"loss": loss.item(), **self.objective.metrics(values, outputs.target)}
        return {f"{part}_{name}": value for name, value in means.items()}


def _seen(batch: Batch, outputs: Tensor) -> _Seen:
    weight = torch.ones_like(batch.target) if batch.weight is None else batch.weight
    return outputs, batch.target, weight


def _learned_t(network: nn.Module) -> list[float]:
    """ARMAGNAC's t in each layer that learns it, averaged over channels that have their own."""
    logits = [layer.t_logit for layer in network.modules() if isinstance(layer, ManifoldNorm)]
    return [logit.sigmoid().mean().item() for logit in logits if logit is not None]


def _is_finite(network: nn.Module) -> bool:
    tensors = [*network.parameters(), *network.buffers()]
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())
