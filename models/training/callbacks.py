"""How anything else follows a training."""

from typing import Any

Metrics = dict[str, Any]
"""One epoch's figures, such as ``epoch`` (from 1), ``train_loss`` and ``validation_accuracy``.

Examples:
    >>> loader = Loader(np.eye(2, dtype="float32"), [0, 1])
    >>> trainer = Trainer(torch.nn.Identity(), Classification(), loader, None, 1, 2)
    >>> (metrics,) = trainer.fit(np.arange(2))
    >>> metrics["epoch"], metrics["train_accuracy"]
    (1, 1.0)
"""

State = dict[str, Any]
"""All that a `Trainer` needs to continue: tensors and plain values."""


class Callback:
    """Does nothing. Override what you need; an exception ends the training.

    Examples:
        >>> class Announce(Callback):
        ...     def on_epoch(self, metrics, state):
        ...         print("epoch", metrics["epoch"])
        >>> network, loader = torch.nn.Linear(2, 2), Loader(np.eye(2, dtype="float32"), [0, 1])
        >>> optimizer = torch.optim.SGD(network.parameters(), 0.1)
        >>> trainer = Trainer(network, Classification(), loader, optimizer, epochs=2, batch_size=2)
        >>> history = trainer.fit(np.arange(2), callbacks=[Announce()])
        epoch 1
        epoch 2
    """

    def on_start(self, done: int, epochs: int, steps_per_epoch: int) -> None:
        """Training begins, or continues after `done` epochs."""

    def on_step(self) -> None:
        """The optimiser has taken a step."""

    def on_epoch(self, metrics: Metrics, state: State) -> None:
        """An epoch has ended. `state` shares its tensors with the trainer."""
