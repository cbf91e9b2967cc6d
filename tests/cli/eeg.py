"""A small EEG-like set whose two classes differ in the power of one source."""

import numpy as np

OWN_DATA = ("train", "data=spd", "data.path=eeg.npz", "trainer.epochs=3", "trainer.device=cpu")
LABELS = np.array(["left", "right"] * 30)
SUBJECTS = np.repeat([1, 2, 3, 10, 11, 12], 10)


def signals():
    """Average-referenced, so their covariances are singular."""
    rng = np.random.default_rng(0)
    sources = rng.normal(size=(60, 4, 50))
    sources[1::2, 0] *= 4
    mixed = rng.normal(size=(4, 4)) @ sources
    return mixed - mixed.mean(1, keepdims=True)


def matrices():
    return signals() @ signals().mT


def save(path="eeg.npz", **arrays):
    arrays = {"X": matrices(), "y": LABELS, "group": SUBJECTS} | arrays
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
