"""Force plates from OpenSim's external loads: a .mot or .sto file."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.delimited import Row
from centroidal_ros.errors import InputError
from centroidal_ros.human.inputs.marker_sets import HUGE
from centroidal_ros.recordings.lab.axes import UP_AXES, axis_along
from centroidal_ros.recordings.limits import MAX_PLATE_SAMPLES, check_file
from centroidal_ros.recordings.number_table import TimedTable, column_key
from centroidal_ros.recordings.recording import LOADED, Plates, ReadOptions, Source

# ground_force_r_vx, 1_ground_torque_x or ground_force_2_mx; and f1_1, p1_1 or m1_1, from a C3D.
_NAMED = re.compile(r"(?P<plate>.*)_(?P<kind>[fvpm]?)(?P<axis>[xyz])")
_NUMBERED = re.compile(r"(?P<kind>[fpm])(?P<plate>\d+)_(?P<axis>[xyz123])")
_WORDS = re.compile("ground|force|torque|moment|_")
_FARTHEST = 30.0  # [m] from the origin; a plate that seems further is given in millimetres


def read_plates(path: Path, to_world: Array, health: Health) -> Plates:
    """The loads are in the axes of the motion's file, whose pose (4, 4) is `to_world`."""
    check_file(path)
    source = Source(path, ReadOptions(), health)
    if not (header := source.header(_plate_columns)):
        raise InputError(
            f"{path} has no force plates: no columns such as ground_force_vx and ground_force_px."
        )
    times, values = _read(TimedTable(source, header), np.array(_plate_columns(header)))
    forces, points, torques = values.transpose(2, 0, 1, 3)
    loaded = np.linalg.norm(forces, axis=2) > LOADED
    if loaded.any():
        if np.nanmedian(np.abs(points[loaded]).max(axis=1)) > _FARTHEST:
            health.inform(f"Assumed that the points and torques of {path} are in mm and N mm.")
            points, torques = points / 1000, torques / 1000
        push = forces[loaded].sum(axis=0)
        push /= np.linalg.norm(push)
        upward = to_world[2, :3] @ push  # the cosine between the mean force and the motion's up
        if upward < -0.5:
            health.inform(f"Reversed the forces of {path}, which act on the plates.")
            forces, torques = -forces, -torques
        elif upward < 0.5 and (up := axis_along(push)):
            text = f"{path} has {up} up, and the motion has not. Assumed that they share x."
            health.warn("axes of the plates", text)
            to_world = np.eye(4)
            to_world[:3, :3] = UP_AXES[up]
    return Plates(times, forces, points, torques, to_world)


def _plate_columns(header: Row) -> list[list[int]]:
    """For each plate, the places of its force, point and torque. An absent torque's are -1."""
    places: dict[tuple[str, int], dict[str, int]] = {}
    repeats: Counter[str] = Counter()  # early versions gave both feet the same names
    for place, name in enumerate(map(column_key, header.cells)):
        if match := _NUMBERED.fullmatch(name) or _NAMED.fullmatch(name):
            kind = "m" if "torque" in name or "moment" in name else match["kind"].strip("v") or "f"
            axis = match["axis"].translate(str.maketrans("123", "xyz"))
            plate = _WORDS.sub("", match["plate"]), repeats[name]
            places.setdefault(plate, {})[kind + axis] = place
            repeats[name] += 1
    plates = ([own.get(k + axis, -1) for k in "fpm" for axis in "xyz"] for own in places.values())
    return [plate for plate in plates if min(plate[:6]) >= 0]


def _read(table: TimedTable, columns: np.ndarray) -> tuple[Array, Array]:
    """Times (S,) [s], and (S, P, 3, 3): force, point and torque."""
    path, places = table.file.path, columns.clip(0).ravel().tolist()
    if table.file.has_more_rows(MAX_PLATE_SAMPLES // len(columns)):
        raise InputError(f"{path} is over the limit of {MAX_PLATE_SAMPLES:,} rows times plates.")
    scales = table.scales(places)
    stamps_ns, values = map(np.concatenate, zip(*table.read(places), strict=True))
    times = stamps_ns / NS_PER_S
    if len(back := np.flatnonzero(np.diff(times) < 0)):
        raise InputError(f"The time of {path} goes back after {times[back[0]]:g} s.")
    values *= scales
    values[:, columns.ravel() < 0] = 0.0
    values[~(np.abs(values) < HUGE)] = np.nan
    return times, values.reshape(len(values), -1, 3, 3)
