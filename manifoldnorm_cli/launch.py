"""Starting one run, or a sweep of them on one of Hydra's launchers."""

import logging
import os
import shutil
import sys
import time
import traceback
import uuid
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from manifoldnorm.data_prep import UserError
from manifoldnorm.data_prep.store import available_cores

from .config.compose import CONFIG_NAME, combinations, compose, hydra_session
from .config.resolve import Request
from .console import show_messages
from .failures import explain
from .interrupts import raise_if_stopped
from .training.placement import Neighbours
from .training.plan import plan_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    """Why a run of a sweep failed, and whether the user can put it right."""

    cause: str
    by_user: bool


def run_one(overrides: list[str]) -> None:
    """Trains the one run that the overrides describe."""
    config = compose(overrides)
    if config.hydra.runtime.choices["hydra/launcher"] != "basic":
        raise UserError("a launcher starts only sweeps: add -m")
    if config.hydra.sweeper.get("params"):
        raise UserError(f"experiment={config.hydra.runtime.choices.experiment} is a sweep: add -m")
    _train(Request.of(config, config.hydra), None)


def run_sweep(overrides: list[str]) -> int:
    """Trains every combination, lists those that failed, and returns the exit status."""
    from submitit.core.utils import FailedJobError, UncompletedJobError

    OmegaConf.register_new_resolver("parallel_runs", _parallel_runs, replace=True)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    overrides = [f"hydra.sweep.dir='${{paths.runs}}/.sweeps/{name}'", *overrides]
    shared = compose(overrides, sweep=True)
    _check_launcher(shared.hydra)
    if shared.hydra.runtime.choices["hydra/sweeper"] == "basic":
        _refuse_common_mistake(combinations(overrides, shared))
    if "submitit_folder" in shared.hydra.launcher:
        log.info(
            "Submitting and waiting; the jobs' logs go to %s/.submitit", shared.hydra.sweep.dir
        )
    try:
        with hydra_session() as engine:
            batches = engine.multirun(CONFIG_NAME, _sweep_job, overrides)
    except (BrokenExecutor, FailedJobError, UncompletedJobError) as error:
        raise UserError(
            f"the launcher lost a run ({' '.join(str(error).split())[:400]}); "
            "`mnorm report` lists what is unfinished, and the same command continues it"
        ) from error
    jobs = [job for batch in batches for job in batch]
    failed = [job for job in jobs if job.return_value]
    log.info("%d of %d runs finished", len(jobs) - len(failed), len(jobs))
    for job in failed:
        print(f"mnorm: {' '.join(job.overrides)}: {job.return_value.cause}", file=sys.stderr)
    if not failed:
        return 0
    return 2 if all(job.return_value.by_user for job in failed) else 1


def _refuse_common_mistake(runs: list[list[str]]) -> None:
    """Raises a mistake that every run makes, before a cluster queues them all to find it."""
    causes = set()
    for overrides in runs:
        config = compose(overrides)
        try:
            plan_run(Request.of(config, config.hydra))
            return
        except UserError as error:
            causes.add(str(error))
        if len(causes) > 1:
            return
    if causes:
        raise UserError(causes.pop())


def _check_launcher(hydra: DictConfig) -> None:
    launcher = hydra.runtime.choices["hydra/launcher"]
    if launcher == "submitit_slurm" and not shutil.which("srun"):
        raise UserError("the SLURM launcher needs sbatch and srun, and this machine has none")
    if launcher != "basic" and "WORLD_SIZE" in os.environ:
        raise UserError("under torchrun a sweep runs one run after another: drop the launcher")


def _sweep_job(config: DictConfig) -> Failure | None:
    """Runs in the launcher's worker. Returns its failure, since Hydra reports only the first."""
    show_messages()
    hydra = HydraConfig.instance().cfg.hydra  # type: ignore[union-attr]
    try:
        _train(Request.of(config, hydra), _neighbours(hydra))
    except Exception as error:
        raise_if_stopped()
        cause = explain(error)
        if cause is None:
            traceback.print_exc()
            return Failure(f"{type(error).__name__}: {' '.join(str(error).split())}", False)
        log.warning("run %d failed: %s", hydra.job.num, cause)
        return Failure(cause.replace("\n", "; "), True)
    return None


def _train(request: Request, neighbours: Neighbours | None) -> None:
    plan = plan_run(request)  # before torch is imported, so that a typing slip fails quickly
    from .training.job import run

    run(plan, neighbours)


def _neighbours(hydra: DictConfig) -> Neighbours | None:
    if "n_jobs" not in hydra.launcher:
        return None
    count = int(hydra.launcher.n_jobs)
    count = count if count > 0 else max(1, available_cores() + 1 + count)  # joblib's convention
    return Neighbours(count, Path(hydra.sweep.dir)) if count > 1 else None


def _parallel_runs(device: str) -> int:
    import torch

    return (device != "cpu" and torch.cuda.device_count()) or available_cores()
