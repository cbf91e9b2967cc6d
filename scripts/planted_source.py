"""Writes simulated EEG whose classes differ in the power of one known source.

    python scripts/planted_source.py FILE.npz [--subjects 6] [--epochs 60] [--seed 0]

Thirty sources of pink noise and a strong alpha rhythm lie under the 19 electrodes of the 10-20
system. The planted source, under C3, sends 18 to 24 Hz, with twice the power in one class. A
stronger source beside it sends the same band in both classes, so a good filter must cancel it, and
has large weights where there is no effect. Each subject's sources lie a little differently.
"""

import argparse
from pathlib import Path

import numpy as np

PLACES = {  # seen from above, with the nose up
    **{"Fp1": (-0.31, 0.95), "Fp2": (0.31, 0.95), "O1": (-0.31, -0.95), "O2": (0.31, -0.95)},
    **{"F7": (-0.81, 0.59), "F3": (-0.4, 0.52), "Fz": (0, 0.5), "F4": (0.4, 0.52)},
    **{"F8": (0.81, 0.59), "T7": (-1, 0), "C3": (-0.5, 0), "Cz": (0, 0), "C4": (0.5, 0)},
    **{"T8": (1, 0), "P7": (-0.81, -0.59), "P3": (-0.4, -0.52), "Pz": (0, -0.5)},
    **{"P4": (0.4, -0.52), "P8": (0.81, -0.59)},
}
PLANTED, DISTRACTOR, ALPHA = (-0.5, 0.0), (-0.1, 0.2), (0.0, -0.8)
BAND = 18, 24
SFREQ, LENGTH = 100, 200
_WIDTH, _BACKGROUND = 0.45, 30


def pattern(place: np.ndarray | tuple[float, float]) -> np.ndarray:
    """How a source there shows in each electrode, against their average."""
    field = np.exp(-0.5 * np.square((np.array([*PLACES.values()]) - place) / _WIDTH).sum(1))
    return field - field.mean()


def simulate(subjects: int, epochs: int, seed: int) -> dict[str, np.ndarray]:
    """The file's arrays, with signals in volts."""
    rng = np.random.default_rng(seed)
    hertz = np.fft.rfftfreq(LENGTH, 1 / SFREQ)
    beta, alpha = (1.0 * (low <= hertz) * (hertz <= high) for low, high in (BAND, (9, 12)))
    gains = np.array([0.5 * beta, 1.5 * beta, 3 * alpha, *[hertz.clip(1) ** -0.5] * _BACKGROUND])
    places = np.array([PLANTED, DISTRACTOR, ALPHA, *rng.uniform(-0.9, 0.9, (_BACKGROUND, 2))])
    labels, signals = np.arange(epochs) % 2, []
    for _ in range(subjects):
        mixing = np.stack([pattern(place + rng.normal(0, 0.04, 2)) for place in places], 1)
        sources = np.fft.irfft(np.fft.rfft(rng.normal(size=(epochs, len(gains), LENGTH))) * gains)
        sources *= rng.lognormal(0, 0.15, (epochs, len(gains), 1))
        sources[:, 0] *= np.sqrt(1 + labels)[:, None]
        mixed = mixing @ sources
        signals.append(rng.lognormal(0, 0.2) * (mixed + rng.normal(0, 0.1, mixed.shape)))
    return {
        "X": (1e-5 * np.concatenate(signals)).astype(np.float32),
        "y": np.tile(np.array(["rest", "task"])[labels], subjects),
        "subject": np.arange(1, subjects + 1).repeat(epochs),
        "ch_names": np.array([*PLACES]),
        "sfreq": np.array(SFREQ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    for name, default in {"subjects": 6, "epochs": 60, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    np.savez(given.file, allow_pickle=False, **simulate(given.subjects, given.epochs, given.seed))


if __name__ == "__main__":
    main()
