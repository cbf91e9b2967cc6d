"""What the user should hear about prepared scans, from the notes that `preprocess` leaves."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..text import first_few

Notes = Mapping[str, Any]


def remarks(scans: Mapping[str, Notes]) -> Iterator[str]:
    """A line for each thing amiss with the named scans, however many of them it concerns."""
    if cut := _where(scans, lambda notes: notes.get("mask_voxels_cut")):
        worst = max(cut, key=lambda name: cut[name]["mask_voxels_cut"] / cut[name]["mask_voxels"])
        total, lost = cut[worst]["mask_voxels"], cut[worst]["mask_voxels_cut"]
        others = f", as it cuts {len(cut) - 1} other masks by as much or less" * (len(cut) > 1)
        yield (
            f"{worst}: the central region holds {total - lost} of the mask's {total} voxels and "
            f"cuts off {lost}{others}; a larger size or stride reaches further"
        )
    if beyond := _where(scans, lambda n: n.get("region_voxels", 0) > n["brain_voxels"]):
        worst = min(beyond, key=lambda s: beyond[s]["brain_voxels"] / beyond[s]["region_voxels"])
        total, kept = beyond[worst]["region_voxels"], beyond[worst]["brain_voxels"]
        others = f", as is that share or less in {len(beyond) - 1} other scans" * (len(beyond) > 1)
        yield (
            f"{worst}: {total - kept} of the region's {total} voxels are outside the brain mask "
            f"and left out{others}"
        )
    if traced := _where(scans, lambda notes: notes.get("trace_volumes")):
        volumes = first_few(
            sorted({i for notes in traced.values() for i in notes["trace_volumes"]})
        )
        yield (
            f"{first_few(list(traced), 3)}: left out volume {volumes} (counting from 0), which is "
            "weighted but has no direction, like the trace image that Philips scanners add"
        )
    if lowered := _where(scans, lambda notes: notes.get("order_lowered_from")):
        notes = next(iter(lowered.values()))
        yield (
            f"{first_few(list(lowered), 3)}: too few directions for {notes['model']} of order "
            f"{notes['order_lowered_from']}, so order {notes['order']} was used"
        )
    yield from _mixtures(scans)


def _mixtures(scans: Mapping[str, Notes]) -> Iterator[str]:
    """A network can learn the protocol in place of the class."""
    for describe in (_model, _voxels, _shells, _masking):
        kinds: dict[str, list[str]] = {}
        for name, notes in scans.items():
            if kind := describe(notes):
                kinds.setdefault(kind, []).append(name)
        if len(kinds) > 1:
            listed = [f"{kind} ({first_few(names, 2)})" for kind, names in kinds.items()]
            yield f"Scans differ, and a network can learn how: {first_few(listed, 4)}"


def _model(notes: Notes) -> str:
    return f"{notes['model']} of order {notes['order']}" if "order" in notes else "a tensor"


def _voxels(notes: Notes) -> str:
    return " × ".join(f"{mm:.2g}" for mm in notes["voxel_mm"]) + " mm voxels"


def _shells(notes: Notes) -> str | None:
    if "shells" not in notes:  # fitted tensors
        return None
    return "b = " + "/".join(str(50 * round(bval / 50)) for bval in notes["shells"])


def _masking(notes: Notes) -> str | None:
    if "mask_voxels" not in notes:  # an earlier release's part
        return None
    return "a mask" if notes["mask_voxels"] else "no mask"


def _where(scans: Mapping[str, Notes], holds: Callable[[Notes], Any]) -> dict[str, Notes]:
    return {name: notes for name, notes in scans.items() if holds(notes)}
