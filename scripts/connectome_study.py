"""Writes a simulated resting-state study of many sites, as a pipeline would leave it.

    python scripts/connectome_study.py FOLDER [--subjects 1000] [--regions 200] [--sites 15]
                                              [--seed 0] [--edge 12 150]

FOLDER gets a table of time × regions for each subject, and participants.tsv with the columns
diagnosis, age and site. With --edge, patients differ in the coupling of those two regions alone,
counted from 0.

Regions follow seven networks and drive each other directly. Everyone has loadings and couplings of
their own, which a diagnosis and age shift a little. Each site has its own length, repetition time,
share of patients, smoothing, gains, noise and artefacts, and some cut off the lowest regions.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NETWORKS = ("Vis", "SomMot", "DorsAttn", "VentAttn", "Limbic", "Cont", "Default")
BAND = 0.01, 0.1  # Hz, which the pipeline keeps
DIAGNOSIS = 0.2  # as a share of how people differ. The classical model then scores as on ABIDE
AGE = 0.3  # likewise, for ten years
PLANTED = 0.3  # a coupling


@dataclass(frozen=True)
class Wiring:
    """How regions follow the networks, ``(regions, 7)``, and each other, ``(regions, regions)``."""

    loadings: np.ndarray
    couplings: np.ndarray

    def plus(self, amount: float, other: "Wiring") -> "Wiring":
        """This wiring, moved by so much of a difference."""
        return Wiring(
            self.loadings + amount * other.loadings, self.couplings + amount * other.couplings
        )


class Brain:
    """What all subjects share. The two hemispheres mirror each other."""

    def __init__(self, regions: int, rng: np.random.Generator) -> None:
        pair, side = np.divmod(np.arange(regions), 2)
        self.places = rng.uniform([0.1, -1, -0.7], [0.8, 1, 0.7], (regions, 3))[pair]
        self.places[:, 0] *= 2 * side - 1
        self.distances = np.linalg.norm(self.places[:, None] - self.places, axis=-1)
        network = pair * len(NETWORKS) // (pair[-1] + 1)
        self.names = [f"{'LR'[side[k]]}H_{NETWORKS[network[k]]}_{pair[k]}" for k in range(regions)]
        loadings = np.eye(len(NETWORKS))[network] * rng.uniform(0.4, 1, (regions, 1))
        loadings += rng.normal(0, 0.15, loadings.shape)
        nearest = self.distances.argsort().argsort() <= 4
        couplings = 0.035 * (nearest + 1.0 * nearest.T) + 0.2 * (pair[:, None] == pair)
        np.fill_diagonal(couplings, 0)
        self.wiring = Wiring(loadings, couplings)

    def difference(self, rng: np.random.Generator, share: float = 1.0) -> Wiring:
        """As large as one person's from the average, in this share of the loadings and edges."""
        regions, networks = self.wiring.loadings.shape

        def scattered(size: float, *shape: int) -> np.ndarray:
            return rng.normal(0, size, shape) * (rng.random(shape) < share)

        loadings = scattered(0.2, regions, networks)
        loadings += self.wiring.loadings @ scattered(0.2, networks, networks)
        couplings = scattered(0.15 / regions**0.5, regions, regions)
        couplings = np.triu(couplings + self.wiring.couplings * scattered(0.4, regions, regions), 1)
        return Wiring(loadings, couplings + couplings.T)


class Site:
    """A scanner and its protocol."""

    def __init__(self, brain: Brain, length: int, rng: np.random.Generator) -> None:
        regions = len(brain.names)
        self.length, self.seconds = length, rng.choice([1.5, 2, 2, 2.5, 3])
        self.patients, self.age = rng.uniform(0.35, 0.65), rng.uniform(25, 35)
        blur = np.exp(-0.5 * (brain.distances / (rng.uniform(0.3, 0.7) / regions ** (1 / 3))) ** 2)
        self.blur = blur / blur.sum(1, keepdims=True)
        self.gains = rng.lognormal(rng.normal(), 0.2, regions)
        coil = brain.places @ rng.normal(0, 0.3, 3) + rng.normal(0, 0.2, regions)
        self.noise = rng.uniform(0.5, 1.1) * np.exp(coil)
        self.artefacts = rng.normal(0, rng.uniform(0.1, 0.3), (regions, 3))
        self.lowest = brain.places[:, 2].argsort()[: regions // 50 * (rng.random() < 0.3)]

    def scan(self, brain: Brain, wiring: Wiring, rng: np.random.Generator) -> np.ndarray:
        """One subject's filtered signals, ``(time, regions)``."""
        regions = len(brain.names)
        hertz = np.fft.rfftfreq(2 * self.length, self.seconds)

        def waves(count: int, slope: float) -> np.ndarray:
            gain = ((BAND[0] <= hertz) & (hertz <= BAND[1])) * hertz.clip(BAND[0]) ** -slope
            spectra = np.fft.rfft(rng.normal(size=(count, 2 * self.length))) * gain
            return np.fft.irfft(spectra)[:, : self.length] / np.sqrt(np.mean(gain**2))

        drive = wiring.loadings @ waves(len(NETWORKS), 0.5) + 0.8 * waves(regions, 0.5)
        neural = np.linalg.solve(np.eye(regions) - wiring.couplings, drive)
        breathing = rng.lognormal(-0.5, 0.4) * rng.normal(1, 0.2, (regions, 1)) * waves(1, 0.5)
        motion = rng.lognormal(-1, 0.6) * brain.places @ waves(3, 0)
        noise = (self.noise * rng.lognormal(0, 0.15, regions))[:, None] * waves(regions, 0)
        signals = self.blur @ (neural + breathing + motion) + self.artefacts @ waves(3, 0) + noise
        signals[self.lowest[: rng.integers(len(self.lowest) + 1)]] = 0
        return (self.gains[:, None] * signals).T


def simulate(
    subjects: int, regions: int, sites: int, seed: int, edge: tuple[int, int] | None = None
) -> Iterator[tuple[dict[str, str], list[str], np.ndarray]]:
    """Each subject's row of the table, the regions' names, and the signals."""
    rng = np.random.default_rng(seed)
    brain = Brain(regions, rng)
    illness, ageing = brain.difference(rng, 0.3), brain.difference(rng, 0.3)
    scanners = [
        Site(brain, n, rng) for n in rng.permutation(np.linspace(80, 300, sites, dtype=int))
    ]
    sizes = rng.lognormal(0, 0.5, sites).cumsum()
    for number in range(subjects):
        place = int(np.searchsorted(sizes / sizes[-1], (number + 0.5) / subjects))
        site = scanners[place]
        is_patient, age = rng.random() < site.patients, site.age + rng.uniform(-14, 14)
        wiring = brain.wiring.plus(1, brain.difference(rng)).plus(AGE * (age - 30) / 10, ageing)
        severity = is_patient * rng.gamma(4, 1 / 4)
        if edge is None:
            wiring = wiring.plus(DIAGNOSIS * severity, illness)
        else:
            wiring.couplings[edge, edge[::-1]] += PLANTED * is_patient
        row = {
            "participant_id": f"sub-{number + 1:04}",
            "diagnosis": "patient" if is_patient else "control",
            "age": f"{age:.1f}",
            "site": f"site{place + 1:02}",
        }
        yield row, brain.names, site.scan(brain, wiring, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    for name, default in {"subjects": 1000, "regions": 200, "sites": 15, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--edge", type=int, nargs=2, metavar="REGION")
    given = parser.parse_args()
    edge = given.edge and tuple(given.edge)
    if edge and len({*edge} & {*range(given.regions)}) < 2:
        parser.error(f"--edge needs two regions from 0 to {given.regions - 1}")
    given.folder.mkdir(parents=True, exist_ok=True)
    lines = []
    for row, names, signals in simulate(
        given.subjects, given.regions, given.sites, given.seed, edge
    ):
        path = given.folder / f"{row['participant_id']}_task-rest_timeseries.tsv"
        np.savetxt(path, signals, "%.5g", "\t", header="\t".join(names), comments="")
        lines.append("\t".join(row.values()))
    (given.folder / "participants.tsv").write_text("\n".join(["\t".join(row), *lines, ""]))
    if edge:
        print(f"The planted edge joins {names[edge[0]]} and {names[edge[1]]}")


if __name__ == "__main__":
    main()
