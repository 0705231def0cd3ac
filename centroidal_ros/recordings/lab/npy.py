"""A .npy array of frames × keypoints × 3, as FreeMoCap saves it. It states nothing else."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.layouts import SIDES, Layout, layout_names, load_layout
from centroidal_ros.recordings.clips.files import read_npy_header
from centroidal_ros.recordings.lab.keypoints import KeypointRecording
from centroidal_ros.recordings.limits import CHUNK_ROWS, MAX_FRAMES, MAX_KEYPOINTS
from centroidal_ros.recordings.recording import USUAL_FPS, ReadOptions, stamps_at, with_usual_fps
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


_HOLISTIC_SIZES = (75, 543, 553)  # MediaPipe's 33 body points, then hands, then the face
_METRES_BELOW = 10.0  # a body that spans less than this is not in millimetres


class NpyRecording(KeypointRecording):
    usual_up = "z"

    def __init__(self, path: Path, options: ReadOptions, health: Health) -> None:
        self._path = path
        self._frames, size = _checked_shape(path)
        given = Settings.from_parameters(options.parameters)
        body_size = 33 if size in _HOLISTIC_SIZES else size
        self._fps, self._size = options.fps or USUAL_FPS, body_size
        named = given
        if not given.layout and not given.keypoints:
            first = next(self._chunks())[1]
            named = Settings.from_parameters(
                assume_layout(body_size, lambda _: first, str(path), health)
            )
        names = load_layout(named).names
        if len(names) not in (size, body_size):
            raise InputError(f"{path} has {size} points a frame, but the layout has {len(names)}.")
        self._size = len(names)
        options = with_usual_fps(options, health)
        unit = options.unit or ("m" if given.scale != 1.0 else self._find_unit(health))
        super().__init__(str(path), names, unit, options, health)

    def _chunks(self) -> Iterator[tuple[Stamps, Array]]:
        for first in range(0, self._frames, CHUNK_ROWS):
            # Mapped anew each time, so that the pages already read are let go.
            frames = np.load(self._path, mmap_mode="r")[first : first + CHUNK_ROWS, : self._size]
            yield stamps_at(self._fps, first, len(frames)), np.array(frames, dtype=float)

    def _find_unit(self, health: Health) -> str:
        span = math.inf
        for _, positions in self._chunks():
            spans = np.fmax.reduce(positions, axis=1) - np.fmin.reduce(positions, axis=1)
            if len(spans := spans.max(axis=1)[spans.max(axis=1) > 0]):
                span = float(np.median(spans))
                break
        unit = "m" if span < _METRES_BELOW else "mm"
        health.inform(f"Assumed that positions are in {unit} (--unit).")
        return unit


def _checked_shape(path: Path) -> tuple[int, int]:
    """Frames and points, from the header alone."""
    with path.open("rb") as file:
        try:
            shape, _, dtype = read_npy_header(file)
        except Exception:  # the header is Python text, whose parser has no one kind of error
            raise InputError(f"{path} is not a .npy array.") from None
        stored = path.stat().st_size - file.tell()
    if dtype.kind not in "fiu":
        raise InputError(f"{path} holds {dtype!s:.40}, not numbers.")
    if len(shape) != 3 or shape[2] != 3 or min(shape) < 1:
        raise InputError(f"{path} has the shape {shape}; it has to be frames × keypoints × 3.")
    if shape[0] > MAX_FRAMES or shape[1] > MAX_KEYPOINTS:
        raise InputError(
            f"{path} has the shape {shape}; the limits are {MAX_FRAMES} frames "
            f"and {MAX_KEYPOINTS} keypoints."
        )
    if stored < (needed := math.prod(shape) * dtype.itemsize):
        raise InputError(f"{path} is truncated: it has {stored} of {needed} bytes.")
    return shape[0], shape[1]
