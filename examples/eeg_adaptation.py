"""Decodes a subject whom training never saw, with and without an unlabelled calibration."""

import numpy as np

from manifoldnorm import ManifoldClassifier

SFREQ, CHANNELS, TRIALS = 100, 6, 60
rng = np.random.default_rng(0)


def record() -> tuple[np.ndarray, np.ndarray]:
    """One subject's trials, ``(TRIALS, CHANNELS, time)``, and the hand that each imagines.

    A hand weakens the 10 Hz rhythm of its own source. Subjects differ by more than that: in the
    rhythms' strength, and in how the sources reach the electrodes.
    """
    hand = np.arange(TRIALS) % 2
    phase = rng.uniform(0, 2 * np.pi, (TRIALS, 2, 1))
    rhythms = np.sin(2 * np.pi * 10 * np.arange(SFREQ) / SFREQ + phase)
    rhythms[np.arange(TRIALS), hand] *= 0.6
    sources = rng.normal(size=(TRIALS, CHANNELS, SFREQ))
    sources[:, :2] += 3 * rng.lognormal(0, 0.6, (2, 1)) * rhythms
    mixing = np.eye(CHANNELS) + 0.15 * rng.normal(size=(CHANNELS, CHANNELS))
    return mixing @ sources, np.array(["left", "right"])[hand]


X, y = map(np.concatenate, zip(*(record() for _ in range(5)), strict=True))
subject = np.repeat(["s1", "s2", "s3", "s4", "s5"], TRIALS)

plain = ManifoldClassifier(model="filternet", sfreq=SFREQ, epochs=6).fit(X, y)
adaptive = ManifoldClassifier(model="filternet", norm="domain", sfreq=SFREQ, epochs=6)
adaptive.fit(X, y, domain=subject)

unadapted, adapted = [], []
for name in ("s6", "s7", "s8", "s9"):
    X_new, y_new = record()
    adaptive.adapt(X_new[:20], domain=name)  # no labels, but both classes should occur
    unadapted.append(plain.score(X_new[20:], y_new[20:]))
    adapted.append(adaptive.score(X_new[20:], y_new[20:], domain=name))
    print(f"{name}: accuracy {unadapted[-1]:.2f}, and {adapted[-1]:.2f} after calibration")

# A calibrated subject can be decoded one trial at a time.
print("The last trial:", adaptive.predict(X_new[-1:], domain="s9")[0])
