"""One run, from checked settings to its finished folder."""

import logging
from contextlib import ExitStack
from pathlib import Path

import torch

from manifoldnorm.data_prep import UserError
from manifoldnorm.data_prep.files import check_writable, exclusive_folder
from manifoldnorm.models.networks import Task

from ..console import progress_bar
from ..datasets import data_for_training, description_of
from .batches import Loader
from .checkpoints import Checkpoint, load_checkpoint
from .describe import describe_result, describe_run
from .devices import claim_device
from .loop import Trainer
from .network import build_network
from .placement import Neighbours
from .plan import Plan
from .ranks import Ranks
from .records import Result, RunRecord, read_result
from .run_folder import RunFolder
from .seeds import Stream, torch_seed
from .splits import make_split
from .tracking import Tracker

log = logging.getLogger(__name__)


def run(plan: Plan, neighbours: Neighbours | None = None) -> None:
    """Trains and scores a run, continuing it if it was interrupted and skipping it if finished."""
    settings = plan.settings
    with ExitStack() as stack:
        device = stack.enter_context(claim_device(settings.trainer.device, neighbours))
        about = description_of(plan.source)
        task = Task(about.kind, tuple(about.shape), len(about.class_names))
        torch.manual_seed(torch_seed(Stream.WEIGHTS, settings.seed, settings.fold))
        network, manifold = build_network(settings, task, plan.request.choices["model"])
        check_writable(settings.paths.runs)

        data = data_for_training(plan.source, settings.paths.data)
        split = make_split(data.labels, data.manifest.groups, about.class_names, settings)
        record = describe_run(plan, data, split, network, manifold)
        folder = RunFolder(settings.paths.runs / record.folder_name)
        ranks = Ranks.join(device)
        network = ranks.share_statistics(network, device).to(device)

        finished = None
        if ranks.is_first and not (finished := read_result(folder.path)):
            stack.enter_context(exclusive_folder(folder.path))
            finished = read_result(folder.path)  # by whoever held the lock
        if finished := ranks.from_first(finished):
            log.info("Finished earlier, so skipped: %s", folder.path.name)
            if ranks.is_first:
                _announce(finished, folder.path)
            return

        tracker, state = Tracker(), None
        if ranks.is_first:
            stack.enter_context(folder.attempt(record, settings))
            state = load_checkpoint(folder.path)
            stack.enter_context(tracker.tracking(folder.path, record, settings))
        trainer = Trainer(network, Loader(data, split.labels, device), split, settings, ranks)
        history = _restore(trainer, ranks.from_first(state), folder.path)
        del state
        _introduce(record, device, len(history))

        with progress_bar(visible=neighbours is None) as bar:
            steps = trainer.steps_per_epoch
            job = bar.add_task(
                record.model, total=record.epochs * steps, completed=len(history) * steps
            )
            for epoch in range(len(history) + 1, record.epochs + 1):
                history.append(trainer.train_epoch(epoch, lambda: bar.advance(job)))
                if ranks.is_first:
                    folder.save_epoch(_snapshot(trainer, history))
                    tracker.log_epoch(history[-1])
                if neighbours is None:
                    _show_epoch(history[-1], record.epochs)

        scores = trainer.score(warm_up=True)
        if ranks.is_first:
            result = describe_result(record, history, scores, device, ranks.size)
            folder.finish(result, history, data, split, scores)
            tracker.log_result(result)
            _announce(result, folder.path)


def _snapshot(trainer: Trainer, history: list[dict[str, float]]) -> Checkpoint:
    """All of a run's state: the schedule and the random streams follow from the epoch."""
    return {
        "network": trainer.network.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "history": history,
    }


def _restore(trainer: Trainer, state: Checkpoint | None, folder: Path) -> list[dict[str, float]]:
    if state is None:
        return []
    try:
        trainer.network.load_state_dict(state["network"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        return state["history"]
    except (KeyError, RuntimeError, ValueError) as error:
        raise UserError(
            f"the checkpoint in {folder} is not of this network: delete the folder to start again"
        ) from error


def _introduce(record: RunRecord, device: torch.device, done: int) -> None:
    log.info(
        "%s %s (%d parameters) on %s, seed %d, fold %d, on %s",
        f"Continuing after epoch {done}:" if done else "Training",
        record.model,
        record.parameters,
        record.dataset.name,
        record.seed,
        record.fold,
        device,
    )


def _show_epoch(metrics: dict[str, float], epochs: int) -> None:
    line = "epoch {epoch}/{epochs}  loss {train_loss:.4f}  accuracy {train_accuracy:.4f}"
    if "validation_accuracy" in metrics:
        line += "  validation {validation_loss:.4f} / {validation_accuracy:.4f}"
    log.info((line + "  {seconds:.2f} s").format(epochs=epochs, **metrics))


def _announce(result: Result, folder: Path) -> None:
    samples = result.split.scored_samples
    print(
        f"{result.scored_on} accuracy {result.accuracy:.4f} on {samples} samples: {folder}",
        flush=True,
    )
