"""`mnorm predict`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import ConfigDir

Run = Annotated[Path, typer.Argument(help="The folder of a finished run or a saved estimator.")]
Samples = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT",
        help="Matrices, signals or clips (.npz with X, or .npy), a file or a folder of EEG or "
        "connectomes, a diffusion scan or tensors (.nii[.gz] or an HCP subject's folder), or a "
        "prepared set.",
    ),
]
Out = Annotated[Path | None, typer.Option(help="Write the CSV here, not to standard output.")]
Bvals = Annotated[Path | None, typer.Option(help="A scan's b-values, if not beside it.")]
Bvecs = Annotated[Path | None, typer.Option(help="A scan's directions, if not beside it.")]
Mask = Annotated[Path | None, typer.Option(help="A scan's brain mask, if not beside it.")]
Convention = Annotated[
    str | None,
    typer.Option(help="The axes of bvecs or tensors, if not the run's: auto, fsl, image or world."),
]
Region = Annotated[Path | None, typer.Option(help="A scan's own mask or atlas, as data.region.")]
TensorFormat = Annotated[
    str | None, typer.Option(help="Fitted tensors' order, if not the run's: fsl, mrtrix or nifti.")
]
Unit = Annotated[str | None, typer.Option(help="Fitted tensors' unit, if not the run's.")]
Calibrate = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="For norm=domain: unlabelled samples of INPUT's domains, or INPUT."
    ),
]
Events = Annotated[
    str | None,
    typer.Option(help="Cut recordings at these events, such as T1,T2; with '' into windows."),
]
Pattern = Annotated[str | None, typer.Option(help="As data.pattern, if not the run's.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]


def predict(
    run: Run,
    samples: Samples,
    out: Out = None,
    calibrate: Calibrate = None,
    events: Events = None,
    pattern: Pattern = None,
    bvals: Bvals = None,
    bvecs: Bvecs = None,
    mask: Mask = None,
    region: Region = None,
    convention: Convention = None,
    tensor_format: TensorFormat = None,
    unit: Unit = None,
    device: Device = "auto",
    config_dir: ConfigDir = None,
) -> None:
    """Print each new sample's class or value as CSV, after the run's own preprocessing."""
    from manifoldnorm.files import write_text
    from manifoldnorm.trained import load_model

    from ..console import each_message_once, show_messages
    from ..outputs import check_output

    show_messages()
    if out is not None:
        check_output(out := out.expanduser(), "a table of predictions", rb"id,predicted[,\n]")
    model = load_model(run, device, config_dir)
    names = None if events is None else [name.strip() for name in events.split(",") if name]
    with each_message_once():  # the input may be its own calibration
        answer = model.predict(
            samples,
            calibrate=calibrate,
            events=names,
            pattern=pattern,
            bvals=bvals,
            bvecs=bvecs,
            mask=mask,
            region=region,
            convention=convention,
            tensor_format=tensor_format,
            unit=unit,
        )
    table = answer.as_csv()
    if out is None:
        print(table, end="")
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_text(out, table)
