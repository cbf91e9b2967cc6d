"""The folders that hold a model: a finished run's, and one that an estimator saved."""

import logging
from pathlib import Path

from manifoldnorm.errors import UserError
from manifoldnorm.files import exclusive_folder, read_record, write_json
from manifoldnorm.fitting.catalogue import check_known
from manifoldnorm.fitting.devices import choose_device
from manifoldnorm.fitting.model_code import model_code
from manifoldnorm.fitting.networks import build_network
from manifoldnorm.fitting.record import FORMAT_VERSION, MODEL, RESULT, RUN, ModelRecord, nested
from manifoldnorm.models.training.seeds import Stream, torch_stream

from .checkpoint import CHECKPOINT, read_checkpoint, write_checkpoint
from .model import TrainedModel
from .samples import File

log = logging.getLogger(__name__)


def load_model(run: File, device: str = "cpu", config_dir: File | None = None) -> TrainedModel:
    """Loads the model of a finished run or of an estimator's `save`. Its data is not needed.

    Args:
        run: The folder.
        device: ``"cpu"``, ``"cuda"``, ``"cuda:1"`` or ``"auto"``.
        config_dir: Your own config groups, if the model is one of them. A folder cannot name any
            other code to run.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(20, 4, 50))
        >>> _ = ManifoldClassifier(epochs=1).fit(X, ["rest", "move"] * 10).save("movement")
        >>> load_model("movement").class_names
        ['move', 'rest']
    """
    folder = Path(run).expanduser()
    record = read_record(_record_file(folder), ModelRecord, FORMAT_VERSION)
    target = record.settings.get("model._target_", "")
    check_known(target, folder, None if config_dir is None else Path(config_dir))
    if record.model_code and record.model_code != model_code(target):
        log.warning("the code of %s has changed since %s was trained with it", target, folder)
    with torch_stream(Stream.WEIGHTS):  # initial weights would draw on the caller's stream
        network, _ = build_network(record.model, nested(record.settings), record.dataset)
    if (state := read_checkpoint(folder / CHECKPOINT)) is None:
        again = "fit again" if (folder / MODEL).exists() else "train again with `--resume RUN`"
        raise UserError(f"{folder / CHECKPOINT} is damaged: restore it, or {again}")
    try:
        network.load_state_dict(state.get("best_network") or state["network"])
    except (KeyError, RuntimeError) as error:
        raise UserError(f"{folder / CHECKPOINT} is not of this run's network") from error
    chosen = choose_device(device)
    return TrainedModel(network.to(chosen).eval(), record, chosen)


def save_model(model: TrainedModel, folder: File) -> Path:
    """Writes what `load_model` reads. It may replace a model saved earlier, and nothing else.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(20, 4, 50))
        >>> model = ManifoldClassifier(epochs=1).fit(X, ["rest", "move"] * 10).model_
        >>> load_model(save_model(model, "movement")).class_names
        ['move', 'rest']
    """
    folder = Path(folder).expanduser()
    begun = folder / f"{MODEL}.begun"
    if not begun.exists():
        _check_replaceable(folder)
    with exclusive_folder(folder):
        # While the weights change there is no record, so the two never pass for a pair.
        write_json(begun, model.record.model_dump())
        (folder / MODEL).unlink(missing_ok=True)
        write_checkpoint(folder / CHECKPOINT, {"network": model.network.state_dict()})
        begun.replace(folder / MODEL)
    return folder


def _check_replaceable(folder: Path) -> None:
    taken = [name for name in (RUN, RESULT, CHECKPOINT, MODEL) if (folder / name).exists()]
    if taken in ([CHECKPOINT, MODEL], [MODEL]):
        try:
            read_record(folder / MODEL, ModelRecord, FORMAT_VERSION)
            return
        except UserError:
            pass
    if taken:
        raise UserError(f"{folder} holds a {taken[0]} that is no saved model's: choose another")


def _record_file(folder: Path) -> Path:
    for name in (RESULT, MODEL):
        if (folder / name).exists():
            return folder / name
    if (folder / RUN).exists():
        raise UserError(f"{folder} is unfinished: the command that started it continues it")
    inside = min(folder.glob(f"*/{RESULT}"), default=None)
    example = f", such as {inside.parent}" if inside else ""
    raise UserError(f"{folder} is not a run: give the folder that `mnorm train` printed{example}")
