"""What two numbers a subject, mean signal and mean FA, tell about the phantom's classes.

    python scripts/phantom_baseline.py [--per-class 200] [--seed 0] [--size 8]

The subjects are those of `data=phantom` with the same settings. Each row is a logistic
regression, scored on ten stratified 90/10 splits. The true crossing angle gives the ceiling.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from manifoldnorm.data_prep.dmri import Preprocessing, preprocess
from manifoldnorm.data_prep.dmri.phantom import image_shape, write_scan
from manifoldnorm.data_prep.dmri.tensors import anisotropy

FEATURES = {"mean signal": [0], "mean FA": [1], "both": [0, 1], "true crossing angle": [2]}


def measure(index: int, seed: int, size: int) -> tuple[float, float, float]:
    """One subject's mean signal and mean FA within the mask, and its crossing angle."""
    settings = Preprocessing(representation="tensor", size=size)
    with TemporaryDirectory() as folder:
        scan, angle = write_scan(Path(folder), index, seed, image_shape(settings))
        signal = nib.load(scan.dwi).get_fdata()[nib.load(scan.mask).get_fdata() > 0]
        return signal.mean(), anisotropy(preprocess(scan, settings)[0]).mean(), angle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--per-class", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=8)
    arguments = parser.parse_args()
    indices = np.arange(2 * arguments.per_class)
    table = np.array([measure(index, arguments.seed, arguments.size) for index in indices])
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    splits = StratifiedShuffleSplit(10, test_size=0.1, random_state=0)
    print("| features | test accuracy |\n|---|---|")
    for name, columns in FEATURES.items():
        scores = cross_val_score(classifier, table[:, columns], indices % 2, cv=splits)
        print(f"| {name} | {scores.mean():.2f} ± {scores.std():.2f} |")


if __name__ == "__main__":
    main()
