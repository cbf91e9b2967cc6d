"""What pairs of runs say of a claim, by an interval over their folds or seeds."""

import math
import statistics
from dataclasses import dataclass
from enum import Enum

from ..reporting.collect import Run
from ..reporting.significance import LEVEL
from .claims import Claim

TIE = 0.01
"""Accuracies that are shown to be closer than this do not differ."""
_FEWEST = 3

Pairs = list[tuple[Run, Run]]


class Verdict(Enum):
    """In the order in which one comparison's outweighs another's."""

    CONTRADICTED = "contradicted"
    NO_DIFFERENCE = "no difference"
    UNDECIDED = "undecided"
    SUPPORTED = "supported"


@dataclass(frozen=True)
class Finding:
    """One comparison. `margin` is how far its mean is inside the claim's bounds."""

    verdict: Verdict
    evidence: str
    runs: int
    margin: float = 0

    @property
    def strength(self) -> tuple[int, float]:
        """Least for the finding that is worst for the claim."""
        return list(Verdict).index(self.verdict), self.margin


def compare(claim: Claim, name: str, pairs: Pairs, comparisons: int) -> Finding:
    """The finding on two models, whose runs are paired by seed and fold.

    A claim needs all its `comparisons` to hold, so support takes no correction. Any one of them
    can refute it, so that takes Bonferroni's.
    """
    values = [value for pair in pairs if (value := _measure(claim, *pair)) is not None]
    n = len(values)
    if n < _FEWEST:
        return Finding(Verdict.UNDECIDED, f"{name}: too few runs, n={n}", n, math.inf)
    from scipy.special import stdtrit  # slow to import, and most runs bear on no claim

    estimated, known = statistics.variance(values) / n, 0.0
    if claim.quantity == "accuracy":
        estimated, known = _variances_of_accuracies(pairs, statistics.stdev(values))
    freedom = (n - 1) * (1 + known / estimated) ** 2 if known else n - 1  # Satterthwaite's
    is_time = claim.quantity.endswith("time")

    def interval(level: float) -> list[float]:
        reach = stdtrit(freedom, 1 - level / 2) * math.sqrt(estimated + known)
        ends = [statistics.fmean(values) + shift for shift in (0, -reach, reach)]
        return [math.exp(min(end, 700)) for end in ends] if is_time else ends

    mean, low, high = interval(LEVEL / comparisons)
    if claim.is_superiority and low > -TIE and high < TIE:
        verdict = Verdict.NO_DIFFERENCE
    elif high < claim.above or low > claim.below:
        verdict = Verdict.CONTRADICTED
    else:
        mean, low, high = interval(LEVEL)
        verdict = (
            Verdict.SUPPORTED if claim.above < low and high < claim.below else Verdict.UNDECIDED
        )
    style = "{:+.3f}" if claim.quantity == "accuracy" else "{:.2f}" + "×" * is_time
    figures = f"{style} ({style} to {style})".format(mean, low, high)
    margin = min(mean - claim.above, claim.below - mean)
    return Finding(verdict, f"{name}: {claim.quantity} {figures}, n={n}", n, margin)


def _variances_of_accuracies(pairs: Pairs, deviation: float) -> tuple[float, float]:
    """For a mean difference of dependent runs: what their spread tells, and what it cannot."""
    record = pairs[0][0].record
    train, scored = record.split.train_samples, record.split.scored_samples
    variance = max(deviation, 0.5 / scored) ** 2  # scores move in whole samples
    if not (record.settings.get("split.train_size") and record.settings.get("split.test")):
        # Folds share training samples (Nadeau and Bengio, 2003).
        return variance * (1 / len(pairs) + scored / train), 0
    # Draws overlap by their share of the pool, and all meet one test set, whose luck they hide.
    overlap = train / (record.dataset.samples - scored)
    scores = (
        statistics.fmean(run.result.accuracy for run in side) for side in zip(*pairs, strict=True)
    )
    return variance * (1 / len(pairs) + overlap), sum(p * (1 - p) for p in scores) / scored


def _measure(claim: Claim, first: Run, second: Run) -> float | None:
    """A pair's value, or None if it has none. Times are compared in logarithms, on one machine."""
    if claim.quantity == "t":
        return curve[-1] if (curve := first.curve("t")) else None
    if claim.quantity == "accuracy":
        return first.result.accuracy - second.result.accuracy
    key = "seconds_per_epoch" if claim.quantity == "epoch time" else "inference_seconds_per_sample"
    times = getattr(first.result, key), getattr(second.result, key)
    if first.result.hardware != second.result.hardware or min(times) <= 0:
        return None
    return math.log(times[0] / times[1])
