"""A C3D's force plates, from their analog channels. Types 1 to 4 of the format are known."""

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import InputError
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.clusters import axes_of
from centroidal_ros.recordings.lab.c3d_file import C3dFile
from centroidal_ros.recordings.lab.plates import Plates
from centroidal_ros.recordings.limits import MAX_PLATE_SAMPLES

_CHANNELS = {1: 6, 2: 6, 3: 8, 4: 6}  # by type
_METRES_IN_MOMENT = {"nm": 1.0, "nmm": 0.001}


def read_c3d_plates(file: C3dFile, times: Array, metres: float, to_world: Array) -> Plates | None:
    """At the frames' `times` [s]. `metres` is the points' unit. Raises InputError if unusable."""
    count = int(file.numbers("FORCE_PLATFORM:USED")[:1].sum())
    if count < 1 or not file.channel_count:
        return None
    if count * file.frames > MAX_PLATE_SAMPLES:
        raise InputError(f"they are over the limit of {MAX_PLATE_SAMPLES:,} frames times plates.")
    kinds = _by_plate(file, "TYPE", count, 1)[:, 0].astype(int).tolist()
    for kind in set(kinds) - _CHANNELS.keys():
        raise InputError(f"type {kind} is not known; types 1 to 4 are.")
    width = max(map(_CHANNELS.__getitem__, kinds))
    channels = _by_plate(file, "CHANNEL", count, width, padded=True).astype(int) - 1
    wanted = [channels[plate, : _CHANNELS[kind]].tolist() for plate, kind in enumerate(kinds)]
    if not all(0 <= channel < file.channel_count for own in wanted for channel in own):
        raise InputError("FORCE_PLATFORM:CHANNEL names channels that the file lacks.")
    corners = _by_plate(file, "CORNERS", count, 12).reshape(count, 4, 3) * metres
    origins = _by_plate(file, "ORIGIN", count, 3) * metres
    signals = file.channels([channel for own in wanted for channel in own])
    signals[~(np.abs(signals) < 1e12)] = np.nan
    units = [*map(squeeze, file.texts("ANALOG:UNITS")), *[""] * file.channel_count]

    wrenches = []
    for plate, values in enumerate(np.split(signals, np.cumsum([*map(len, wanted)])[:-1], axis=1)):
        if kinds[plate] == 4:
            values = values @ _by_plate(file, "CAL_MATRIX", count, 36)[plate].reshape(6, 6)
        arm = _METRES_IN_MOMENT.get(units[wanted[plate][5]], metres)
        force, torque = _at_surface(kinds[plate], values, origins[plate], arm, metres)
        first, second, third, fourth = corners[plate]
        axes = axes_of(first + fourth - second - third, first + second - third - fourth)
        if not np.linalg.det(axes) > 0.5:
            raise InputError(f"plate {plate + 1} has no corners.")
        wrench = np.stack((force, torque)) @ axes
        # Some programs store the force on the plate, and others that on the body.
        wrenches.append(wrench * np.copysign(1.0, np.nansum(wrench[0] @ to_world[2, :3])))
    forces, torques = np.stack(wrenches, axis=2)
    return Plates(times, forces, corners.mean(axis=1), torques, to_world)


def _by_plate(file: C3dFile, name: str, count: int, size: int, padded: bool = False) -> Array:
    """(count, size). The file may describe more plates than it uses."""
    values = file.numbers(f"FORCE_PLATFORM:{name}")
    width = file.first_dimension(f"FORCE_PLATFORM:{name}") if padded else size
    if width < size or len(values) < count * width or not np.isfinite(values).all():
        raise InputError(f"FORCE_PLATFORM:{name} is missing or incomplete.")
    return values[: count * width].reshape(count, width)


def _at_surface(
    kind: int, values: Array, origin: Array, arm: float, metres: float
) -> tuple[Array, Array]:
    """Force [N] and torque [N m], (N, 3) in the plate's axes, about the middle of its top.

    `arm` [m] is the length in the unit of the moments. The plate's z points down.
    """
    if kind == 1:  # force, centre of pressure and free moment
        force, point = values[:, :3], values[:, 3:] * (metres, metres, 0.0)
        return force, np.cross(point, force) + values[:, 3:] * (0.0, 0.0, arm)
    if kind == 3:  # Kistler's four sensors, at ±a and ±b
        x12, x34, y14, y23, z1, z2, z3, z4 = values.T
        a, b, depth = np.abs(origin)
        force = np.column_stack((x12 + x34, y14 + y23, z1 + z2 + z3 + z4))
        about_xy = b * (z1 + z2 - z3 - z4), a * (z2 + z3 - z1 - z4)
        torque = np.column_stack((*about_xy, b * (x34 - x12) + a * (y14 - y23)))
        return force, torque + np.cross((0.0, 0.0, depth), force)
    # Programs disagree on the sign of ORIGIN, but the sensors are always under the top.
    to_sensor = origin if origin[2] > 0 else -origin
    return values[:, :3], values[:, 3:] * arm + np.cross(to_sensor, values[:, :3])
