"""One run, from checked settings to its finished folder."""

import logging
from contextlib import ExitStack
from pathlib import Path

import torch

from manifoldnorm.data_prep import UserError
from manifoldnorm.data_prep.files import check_writable, exclusive_folder

from ..console import progress_bar
from ..datasets import data_for_training, description_of
from .batches import Loader
from .checkpoints import Checkpoint, load_checkpoint
from .describe import describe_result, describe_run
from .devices import claim_device
from .loop import Trainer
from .network import build_network, check_batch_size
from .placement import Neighbours
from .plan import Plan
from .ranks import Ranks
from .records import Result, RunRecord, read_result
from .run_folder import RunFolder
from .seeds import Stream, torch_seed
from .splits import make_split
from .stopping import EarlyStopping, Metrics
from .tracking import Tracker
from .units import InTrainingUnits

log = logging.getLogger(__name__)


def run(plan: Plan, neighbours: Neighbours | None = None) -> bool:
    """Trains and scores a run, or the rest of it. Returns False if it was finished already."""
    settings, name = plan.settings, plan.request.choices["model"]
    with ExitStack() as stack:
        device = stack.enter_context(claim_device(settings.trainer.device, neighbours))
        about = description_of(plan.source)
        torch.manual_seed(torch_seed(Stream.WEIGHTS, settings.seed, settings.fold))
        chosen = settings.in_effect() | {"manifold": settings.manifold.name}
        network, manifold = build_network(name, chosen, about)
        check_batch_size(network, settings.trainer.batch_size, name)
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
            return False

        if isinstance(network, InTrainingUnits):
            network.fit(data, split.train)
        tracker, state = Tracker(), None
        if ranks.is_first:
            stack.enter_context(folder.attempt(record, settings))
            state = load_checkpoint(folder.path)
            stack.enter_context(tracker.tracking(folder.path, record, settings))
        trainer = Trainer(network, Loader(data, split.labels, device), split, settings, ranks)
        stopping = EarlyStopping(settings.trainer.patience)
        history = _restore(trainer, stopping, ranks.from_first(state), folder.path)
        del state
        _introduce(record, device, len(history))

        with progress_bar(visible=neighbours is None) as bar:
            steps = trainer.steps_per_epoch
            job = bar.add_task(
                record.model, total=record.epochs * steps, completed=len(history) * steps
            )
            while len(history) < record.epochs and not stopping.is_due(history):
                history.append(trainer.train_epoch(len(history) + 1, lambda: bar.advance(job)))
                stopping.observe(history, network)
                if ranks.is_first:
                    folder.save_epoch(_snapshot(trainer, stopping, history))
                    tracker.log_epoch(history[-1])
                if neighbours is None:
                    _show_epoch(history[-1], record.epochs)

        if stopping.weights is not None:
            network.load_state_dict(stopping.weights)
        scores = trainer.score(split.scored, warm_up=True)
        if ranks.is_first:
            result = describe_result(record, history, scores, device, ranks.size)
            folder.finish(result, history, data, split, scores)
            tracker.log_result(result)
            _announce(result, folder.path)
        return True


def _snapshot(trainer: Trainer, stopping: EarlyStopping, history: list[Metrics]) -> Checkpoint:
    """All of a run's state: the schedule and the random streams follow from the epoch."""
    return {
        "network": trainer.network.state_dict(),
        "optimizer": trainer.optimizer.state_dict(),
        "best_network": stopping.weights,
        "history": history,
    }


def _restore(
    trainer: Trainer, stopping: EarlyStopping, state: Checkpoint | None, folder: Path
) -> list[Metrics]:
    if state is None:
        return []
    try:
        trainer.network.load_state_dict(state["network"])
        trainer.optimizer.load_state_dict(state["optimizer"])
        stopping.weights = state.get("best_network")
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
    if (shrinkage := record.dataset.notes.get("shrinkage")) and shrinkage["samples"]:
        line = "Shrunk {samples} samples towards the identity, by up to {largest:.2g} ({rule})"
        log.info(line.format(**shrinkage))


def _show_epoch(metrics: Metrics, epochs: int) -> None:
    line = "epoch {epoch}/{epochs}  loss {train_loss:.4f}  accuracy {train_accuracy:.4f}"
    if "validation_accuracy" in metrics:
        line += "  validation {validation_loss:.4f} / {validation_accuracy:.4f}"
    if "t" in metrics:
        line += "  t " + " ".join(f"{t:.3f}" for t in metrics["t"])
    log.info((line + "  {seconds:.2f} s").format(epochs=epochs, **metrics))


def _announce(result: Result, folder: Path) -> None:
    samples = result.split.scored_samples
    print(
        f"{result.scored_on} accuracy {result.accuracy:.4f} on {samples} samples: {folder}",
        flush=True,
    )
