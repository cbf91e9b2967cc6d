"""Times the library and the commands, side by side with peers, and prints Markdown tables.

    python scripts/benchmark.py [SECTION ...] [--device cuda] [--seed N] [--chart FILE.png]

It needs the `dev` extra. yetanotherspdnet is timed too if it can be imported.
"""

import argparse
import platform
import sys
import warnings
from importlib import import_module
from pathlib import Path

import torch

SECTIONS = [
    "peers",
    "batches",
    "sizes",
    "scaling",
    "layers",
    "sphere",
    "geometries",
    "specials",
    "epochs",
    "trials",
    "commands",
    "interfaces",
    "folds",
    "dmri",
    "gpu",
    "kernels",
]


def main() -> None:
    """Runs the chosen sections."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}"
    )
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--seed", type=int, help="for inputs and random sizes; by default a new one"
    )
    parser.add_argument("--chart", type=Path, help="where to draw the section `peers`")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    if options.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch sees no GPU")

    warnings.filterwarnings("ignore", module="torch.jit")  # raised by importing geoopt
    torch.set_num_threads(options.threads)
    seed = torch.seed() % 10_000 if options.seed is None else options.seed
    where = (
        torch.cuda.get_device_name(options.device)
        if options.device.type == "cuda"
        else platform.machine()
    )
    print(f"{where}, {options.threads} threads, torch {torch.__version__}, seed {seed}")
    for name in options.sections or SECTIONS:
        print(f"measuring {name}", file=sys.stderr)
        torch.manual_seed(seed)
        section = import_module(f"benchmarks.{name}")
        rows = section.benchmark() if name == "dmri" else list(section.measure(options.device))
        print(f"\n## {name}\n\n{section.describe(rows)}", flush=True)
        if name == "peers" and options.chart:
            import_module("benchmarks.chart").draw(rows, options.chart)


if __name__ == "__main__":
    main()
