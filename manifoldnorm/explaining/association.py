"""How features vary with a model's decisions.

A model's weights also cancel noise, so they can be large where there is no effect. The covariance
of the input with the output, which Haufe et al. (NeuroImage, 2014) call the activation pattern,
is not. It does show whatever the model's mistakes follow, so the true target is asked to agree.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from manifoldnorm.models.training.batches import cut

Read = Callable[[np.ndarray], np.ndarray]
"""From positions among the explained samples to an array with a row for each."""

_PIECE = 2**21  # values that are read at once
_CONSTANT = 1e-12  # of a feature's mean square: a variance below it is rounding


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Of each class against the rest, ``(N, classes)``."""
    kept = probabilities.clip(np.finfo(np.float32).tiny)
    return np.log(kept) - np.log(kept @ (1 - np.eye(kept.shape[1])))


@dataclass(frozen=True)
class Association:
    """Each array is ``(contrasts, *places)``, and NaN where under half the samples have a value.

    A place with one coordinate has Pearson's correlation. One with several has no sign: its
    correlation is the root of the share of its total variance that a linear fit explains.

    Attributes:
        slope: The change for one standard deviation of the decision, with a last axis for the
            coordinates. This is Haufe's pattern.
        decision: The correlation with the decision.
        target: The correlation with the true target.
        effect: The smaller of the two, or zero where they pull in opposite directions.
        mean: The samples' mean, ``(*places, coordinates)``.
    """

    slope: np.ndarray
    decision: np.ndarray
    target: np.ndarray
    effect: np.ndarray
    mean: np.ndarray


@dataclass(frozen=True)
class Decisions:
    """What a model said of samples that it was not trained on.

    Attributes:
        values: ``(N, contrasts)``: `log_odds`, or a predicted quantity.
        targets: The truth, in the same shape: 1 for a member of the class, or the quantity.
        sets: Each sample's set, such as its site, numbered from 0. Only differences within a set
            count.
    """

    values: np.ndarray
    targets: np.ndarray
    sets: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @property
    def freedom(self) -> int:
        """How many samples are left once each set's mean is known."""
        return len(self) - len(np.unique(self.sets))

    @property
    def targets_vary(self) -> bool:
        """Whether two samples of one set differ in their targets."""
        pairs = np.unique(np.column_stack([self.sets, self.targets]), axis=0)
        return len(pairs) > len(np.unique(self.sets))

    @property
    def agreement(self) -> np.ndarray:
        """The correlation of each contrast's decision with its target."""
        return self.associate(lambda rows: self.values[rows, :, None], 1).target.diagonal()

    def pieces(self, size: int) -> Iterator[list[np.ndarray]]:
        """Each set's positions, in pieces that are small if a sample has `size` values."""
        order = self.sets.argsort(stable=True)
        for members in np.split(order, np.flatnonzero(np.diff(self.sets[order])) + 1):
            yield cut(members, max(1, _PIECE // size))

    def associate(self, features: Read, size: int) -> Association:
        """Relates features to the decisions and to the targets, in one pass.

        Args:
            features: Gives ``(n, *places, coordinates)``, with NaN at a place that a sample lacks.
                It is asked for samples of one set at a time.
            size: About how many values it holds for one sample.
        """
        answers = np.hstack([self.values, self.targets]).astype(float)
        answers -= answers.mean(0)
        total: dict[str, np.ndarray] = {}
        for pieces in self.pieces(size):
            sums: dict[str, np.ndarray] = {}
            for rows in pieces:
                _add(sums, _sums(features(rows), answers[rows]))
            _add(total, _centred(sums))

        spread = np.sqrt(_beyond_rounding(total["ss"], total["raw_ss"]))
        deviation = np.sqrt(_beyond_rounding(total["xx"], total["raw_xx"]))
        along = total["sx"] / spread[..., None]
        along[:, 2 * total["n"] < len(self)] = np.nan
        length = along[..., 0] if along.shape[-1] == 1 else np.linalg.norm(along, axis=-1)
        decision, target = np.split(length / deviation, 2)
        slope, true_slope = np.split(along / np.sqrt(total["freedom"].clip(1))[..., None], 2)
        agree = np.einsum("...c,...c->...", slope, true_slope) > 0
        effect = np.where(abs(decision) < abs(target), decision, target) * agree + 0.0  # not -0
        mean = total["x"] / total["n"].clip(1)[..., None]
        return Association(slope, decision, target, effect, mean)


def _sums(x: np.ndarray, s: np.ndarray) -> dict[str, np.ndarray]:
    """Of features x and answers s, over the samples that have each place."""
    present = ~np.isnan(x[..., 0])
    x = np.array(x, float)
    x[~present] = 0
    return {
        "n": present.sum(0),
        "x": x.sum(0),
        "xx": np.einsum("n...c,n...c->...", x, x),
        "s": np.tensordot(s.T, present, 1),
        "ss": np.tensordot(s.T**2, present, 1),
        "sx": np.tensordot(s.T, x, 1),
    }


def _centred(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One set's products, about its own means."""
    n, x, s = sums["n"].clip(1), sums["x"], sums["s"]
    return sums | {
        "freedom": n - 1,
        "raw_xx": sums["xx"],
        "raw_ss": sums["ss"],
        "xx": sums["xx"] - np.square(x).sum(-1) / n,
        "ss": sums["ss"] - s**2 / n,
        "sx": sums["sx"] - (s / n)[..., None] * x,
    }


def _add(total: dict[str, np.ndarray], more: dict[str, np.ndarray]) -> None:
    for key, value in more.items():
        total[key] = total[key] + value if key in total else value


def _beyond_rounding(squares: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Infinite for what is constant, which then correlates with nothing."""
    return np.where(squares > _CONSTANT * raw, squares, np.inf)
