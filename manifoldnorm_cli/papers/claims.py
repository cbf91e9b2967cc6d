"""The papers' claims, each as bounds on a quantity that pairs of runs measure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from ..runs.records import DataRecord
from .printed import HARDEST_TASK, RECURRENT, RERUN, TASKS, TIMED_SIZE

_PLAIN, _GN, _BN, _LE_BN = "manifoldnet", "manifoldnet-gn", "manifoldnet-bn", "manifoldnet-le-bn"
_ON_MANIFOLDS = (_GN, _BN, _LE_BN, _PLAIN, "mvc-net", "manifold-dcnn", "spd-sru")


@dataclass(frozen=True)
class Claim:
    """Holds on a data set if the quantity is within the bounds for every pair.

    Attributes:
        pairs: The roles to compare. Those with LE-BN are asked of clips alone, as in the paper.
        quantity: The first's accuracy less the second's, its time over the second's, or its t.
        is_about: Whether the claim is made of a data set.
    """

    text: str
    pairs: Sequence[tuple[str, str]]
    quantity: Literal["accuracy", "epoch time", "inference time", "t"]
    is_about: Callable[[DataRecord], bool]
    above: float = -math.inf
    below: float = math.inf

    @property
    def is_superiority(self) -> bool:
        """Whether it says that one model is more accurate, which a tie refutes."""
        return self.quantity == "accuracy" and self.above == 0

    def pairs_on(self, data: DataRecord) -> list[tuple[str, str]]:
        """The pairs that it takes to support the claim there."""
        return [pair for pair in self.pairs if data.kind == "clips" or _LE_BN not in pair]


def _is_hard(data: DataRecord) -> bool:
    """On the two-class clips the paper's own rows tie at 1.00."""
    return data.name == HARDEST_TASK or data.name not in TASKS


def _is_timed(data: DataRecord) -> bool:
    """Matrices so large get a few epochs, too few for t to settle."""
    return data.shape[-1] >= TIMED_SIZE


_NORMS = list(product((_GN, _BN, _LE_BN), [_PLAIN]))
CLAIMS = (
    Claim("A norm improves accuracy", _NORMS, "accuracy", _is_hard, above=0),
    Claim(
        "Group norm is best",
        [(_GN, _BN), (_GN, _LE_BN), (_GN, _PLAIN)],
        "accuracy",
        _is_hard,
        above=0,
    ),
    # The paper speaks of inference, and its worst ratio is Table 2's 0.03 s against 0.02 s.
    Claim("A norm costs little time (under 1.5×)", _NORMS, "inference time", _is_hard, below=1.5),
    Claim(
        "Manifold models beat recurrent ones",
        list(product(_ON_MANIFOLDS, RECURRENT)),
        "accuracy",
        lambda data: data.kind == "clips" and _is_hard(data),
        above=0,
    ),
    Claim(
        "ARMAGNAC finds the arithmetic mean on Wishart data (t above 0.5)",
        [("armagnac", "armagnac")],
        "t",
        lambda data: data.name == "wishart" and not _is_timed(data),
        above=0.5,
    ),
    Claim(
        "ARMAGNAC finds the harmonic mean on inverse Wishart data (t below 0.5)",
        [("armagnac", "armagnac")],
        "t",
        lambda data: data.name == "inverse-wishart" and not _is_timed(data),
        below=0.5,
    ),
    Claim(
        "ARMAGNAC holds its accuracy on real data (loses under 0.02)",
        [("armagnac", "karcher")],
        "accuracy",
        lambda data: data.name not in RERUN,
        above=-0.02,
    ),
    Claim(
        "ARMAGNAC trains 9× faster than Karcher",
        [("karcher", "armagnac")],
        "epoch time",
        _is_timed,
        above=9,
    ),
)
