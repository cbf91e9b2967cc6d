"""The figures of Chakraborty, "ManifoldNorm" (2020), and of ARMAGNAC's authors."""

from dataclasses import dataclass

TASKS = {
    "mnist-30-60": "30° vs 60°",
    "mnist-10-15": "10° vs 15°",
    "mnist-10-15-20": "10° vs 15° vs 20°",
}
CLIP_SETTINGS = {"per_class": 1000, "frames": 20, "size": 64, "digits": 2, "speed": 0.1}
RECURRENT = ("tt-gru", "tt-lstm", "sru", "lstm")
HARDEST_TASK = "mnist-10-15-20"
TIMED_SIZE = 256  # of the matrices on which ARMAGNAC is said to be nine times as fast


@dataclass(frozen=True)
class PaperRow:
    """A model's row.

    Attributes:
        label: The paper's name for the model.
        norm: The norm that the name implies.
        parameters: The count as printed.
        seconds: For an epoch in Table 1, and for a sample in Table 2.
        accuracies: The mean and standard deviation for each task.
    """

    label: str
    norm: str
    parameters: str
    seconds: float
    accuracies: tuple[tuple[float, float], ...]


TABLE_1 = {
    "manifoldnet-gn": PaperRow("ManifoldNet-GN", "gn", "1072", 2.7, ((1, 0), (1, 0), (1, 0))),
    "manifoldnet-bn": PaperRow("ManifoldNet-BN", "bn", "1052", 2.7, ((1, 0), (1, 0), (0.98, 0.01))),
    "manifoldnet-le-bn": PaperRow(
        "ManifoldNetLE-BN", "le-bn", "752", 2.7, ((1, 0), (0.99, 0.01), (0.98, 0.02))
    ),
    "manifoldnet": PaperRow(
        "ManifoldNet", "none", "738", 2.7, ((1, 0), (0.99, 0.01), (0.97, 0.02))
    ),
    "mvc-net": PaperRow("MVC-Net", "none", "13564", 4.1, ((1, 0), (0.99, 0.01), (0.98, 0.01))),
    "manifold-dcnn": PaperRow("ManifoldDCNN", "none", "1517", 4.3, ((1, 0), (1, 0), (0.95, 0.01))),
    "spd-sru": PaperRow("SPD-SRU", "none", "1559", 6.2, ((1, 0), (0.96, 0.02), (0.94, 0.02))),
    "tt-gru": PaperRow("TT-GRU", "none", "2240", 2.0, ((1, 0), (0.52, 0.04), (0.47, 0.03))),
    "tt-lstm": PaperRow("TT-LSTM", "none", "2304", 2.0, ((1, 0), (0.51, 0.04), (0.37, 0.02))),
    "sru": PaperRow("SRU", "none", "159862", 3.5, ((1, 0), (0.75, 0.19), (0.73, 0.14))),
    "lstm": PaperRow("LSTM", "none", "252342", 4.5, ((0.97, 0.01), (0.71, 0.07), (0.57, 0.13))),
}

TABLE_2 = {
    "manifoldnet-gn": PaperRow("ManifoldNet-GN", "gn", "160K", 0.03, ((0.98, 0.01),)),
    "manifoldnet-bn": PaperRow("ManifoldNet-BN", "bn", "158K", 0.03, ((0.96, 0.02),)),
    "manifoldnet": PaperRow("ManifoldNet", "none", "100K", 0.02, ((0.93, 0.03),)),
    "resnet34": PaperRow("ResNet34", "none", "30M", 0.009, ((0.78, 0.05),)),
}

TABLE_3 = {
    "Age": {"22-25": 99, "26-30": 194, "31-35": 150, "36+": 7},
    "Gender": {"Female": 228, "Male": 222},
}

MEANS = {
    "none": "No norm",
    "karcher": "Karcher",
    "arithmetic": "Arithmetic",
    "harmonic": "Harmonic",
    "gah": "GAH",
    "armagnac": "ARMAGNAC",
}

# Not from the paper: a re-run of its simulation, in a co-author's repository.
RERUN_SIZE = 64
RERUN = {
    "wishart": {
        "karcher": (0.900, 0.049),
        "arithmetic": (0.906, 0.042),
        "harmonic": (0.461, 0.085),
        "gah": (0.767, 0.056),
        "armagnac": (0.867, 0.023),
    },
    "inverse-wishart": {
        "karcher": (0.881, 0.053),
        "arithmetic": (0.553, 0.221),
        "harmonic": (0.889, 0.057),
        "gah": (0.814, 0.059),
        "armagnac": (0.872, 0.062),
    },
}
