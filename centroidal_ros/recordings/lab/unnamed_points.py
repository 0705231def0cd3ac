"""Guesses the layout of keypoints that have no names, and checks the guess against a body."""

from collections.abc import Callable
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.layouts import SIDES, Layout, layout_names, load_layout
from centroidal_ros.settings import Settings

# Each part's least and greatest length, in thighs. These are loose: they only catch a wrong order.
_PARTS = {("knee", "ankle"): (0.6, 1.6), ("hip", "shoulder"): (0.7, 2.2)}
_MAX_ASYMMETRY = 1.4  # one thigh over the other


def assume_layout(
    size: int, first_frames: Callable[[Layout], Array], source: str, health: Health
) -> dict[str, Any]:
    """The parameters of the known layout of `size` points in which a recording shows a person.

    `first_frames` reads some positions (N, size, 3), in any unit.
    """
    from centroidal_ros.demo.person import KEYPOINTS  # slow to import

    known: dict[str, dict[str, Any]] = {name: {"skeleton.layout": name} for name in layout_names()}
    known["those of demo:human"] = {"skeleton.keypoints": list(KEYPOINTS)}
    for name, parameters in known.items():
        layout = load_layout(Settings.from_parameters(parameters))
        if len(layout.names) == size and _is_a_person(layout, first_frames(layout)):
            health.inform(f"Assumed that the {size} points are {name} (-p skeleton.layout:=NAME).")
            return parameters
    raise InputError(
        f"{source} has {size} unnamed points, which fit no built-in layout. Give the node's "
        "parameters with --params, or set skeleton.layout or skeleton.keypoints with -p."
    )


def _is_a_person(layout: Layout, positions: Array) -> bool:
    """False if the limbs have no human proportions. What was not seen counts for nothing."""

    def length(side: str, *ends: str) -> float:
        one, other = (positions[:, list(layout.sources[f"{side}_{e}"])].mean(axis=1) for e in ends)
        lengths = np.linalg.norm(one - other, axis=1)
        seen = np.isfinite(lengths) & one.any(axis=1) & other.any(axis=1)
        return float(np.median(lengths[seen])) if seen.any() else np.nan

    thighs = [length(side, "hip", "knee") for side in SIDES]
    misfits = [thighs[0] > _MAX_ASYMMETRY * thighs[1], thighs[1] > _MAX_ASYMMETRY * thighs[0]]
    for side, thigh in zip(SIDES, thighs, strict=True):
        for ends, (least, most) in _PARTS.items():
            misfits += [length(side, *ends) < least * thigh, length(side, *ends) > most * thigh]
    return not any(misfits)
