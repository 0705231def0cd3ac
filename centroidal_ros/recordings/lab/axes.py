"""What a body tells about a file's unit and axes. Points are (N, 17, 3), in the file's own."""

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import as_matrix, turn_by
from centroidal_ros.human.model.proportions import ANKLES, HIPS, KNEES, SHOULDERS, TOES, stature
from centroidal_ros.recordings.number_table import in_si
from centroidal_ros.recordings.recording import UP_TURNS

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
UP_AXES = {  # for each axis that may be up, the rotation (3, 3) that takes it to z
    up: as_matrix((0, 0, 0, *turn_by(*np.multiply(quarters, np.pi / 2))))[:3, :3].round() + 0.0
    for up, quarters in UP_TURNS.items()
}
_STATURES = (1.0, 1.7, 2.3)  # [m]: least, usual and greatest. No two units fit in this range
# Standing or walking, running, and any other posture: the body is stretched to this share of its
# full length in this share of the frames, and then leans by less than this [°].
_LEANS = ((0.96, 0.5, 8.0), (0.9, 0.1, 16.0), (0.0, 0.0, 180.0))
_UPRIGHT = 0.85  # cosine between the body and an axis, above which that axis counts as up
_MIN_UPRIGHT_SHARE = 0.03  # of the frames: enough to show where up is before someone lies down
_MIRRORED_SHARE = 0.8  # of the frames; a tracker may confuse the sides in some
_LYING = 15.0  # [°] from level, within which a body is taken to lie


def unit_called(word: str) -> str | None:
    """A key of METRES_PER_UNIT, if the word spells one."""
    metres = in_si(word, "length") if word.strip("-") else None
    return next((unit for unit in METRES_PER_UNIT if METRES_PER_UNIT[unit] == metres), None)


def find_scale(points: Array, health: Health) -> float:
    """Metres in the file's unit, from the body's size."""
    height = float(np.median(stature(points)))
    least, usual, greatest = _STATURES
    for unit, metres in METRES_PER_UNIT.items():
        if least < height * metres < greatest:
            health.inform(f"Assumed the unit '{unit}', which fits the body's size (--unit).")
            return metres
    metres = usual / max(height, 1e-12)
    health.warn(
        "unknown unit",
        f"The body's size fits no usual unit, so it is taken to be {usual} m tall. Correct that "
        f"in proportion with -p skeleton.scale:={metres:.4g}.",
    )
    return metres


def find_up(
    points: Array | None, given: str | None, usual: str | None, legs_only: bool, health: Health
) -> str:
    """The `given` key of UP_AXES, else the one that the body stands along, else the `usual` one.

    A format without a usual one has z up by definition.
    """
    direction, lean = np.zeros(3), 180.0
    if points is not None:
        z_is_likely = (given or usual or "z") == "z"
        direction, lean = _body_axis(_upright_frames(points) if z_is_likely else points)
    along, up = axis_along(direction), given or "z"
    if not given and usual:
        if not along and abs(UP_AXES[usual][2] @ direction) < 0.2:
            # A crouched body leans far from every axis, but never by over 78° from the vertical.
            along = next((axis for axis in "zy" if UP_AXES[axis][2] @ direction > 0.5), "")
        up = along or usual
        reason = "as the body stands along it" if along else "as is usual in this format"
        health.inform(f"Assumed that {up} is up, {reason} (--up).")
    elif not given and along not in ("", "z"):
        text = f"The body lies along {along}. If that axis is up, give --up={along}."
        health.warn("up axis", text)
        return up
    upright = UP_AXES[up] @ direction
    tilt = np.degrees(np.arccos(np.clip(upright[2], -1.0, 1.0)))
    # Legs lean about twice as far as the whole body.
    if tilt > lean * (2 if legs_only else 1) and abs(tilt - 90.0) > _LYING:
        x, y, z = upright if given else direction  # a camera's pose applies after --up
        quat_xyzw = np.array((y, -x, 0.0, 1.0 + z))  # onto z
        pose = np.append(np.zeros(3), quat_xyzw / np.linalg.norm(quat_xyzw))
        listed = ",".join(str(round(value, 3) + 0.0) for value in pose.tolist())
        health.warn(
            "tilted axes",
            f"The body usually leans {tilt:.0f}° from {up}. If the axes are a tilted camera's, "
            "contacts, ground points and margins are wrong: give that camera's pose. This "
            f"one stands the body upright: -p skeleton.camera_pose:=[{listed}]",
        )
    return up


def _upright_frames(points: Array) -> Array:
    """The frames in which the body stands along z, or else all. Someone may lie down later."""
    spans = (points[:, SHOULDERS] - points[:, ANKLES]).mean(axis=1)
    upright = spans[:, 2] > _UPRIGHT * _length(spans)
    lying = np.median(spans[:, 2] / np.maximum(_length(spans), 1e-12)) < 0.5
    return points[upright] if lying and upright.mean() > _MIN_UPRIGHT_SHARE else points


def _body_axis(points: Array) -> tuple[Array, float]:
    """The usual direction (3,) from the ankles to the trunk, and its natural lean [°].

    The most stretched frames count. A body that only sits or crouches does not show where up is.
    """
    shoulders, hips, ankles = (points[:, part].mean(axis=1) for part in (SHOULDERS, HIPS, ANKLES))
    thighs, shanks = points[:, HIPS] - points[:, KNEES], points[:, KNEES] - points[:, ANKLES]
    whole = (_length(thighs) + _length(shanks)).mean(axis=1) + _length(shoulders - hips)
    reach = _length(shoulders[:, None] - points[:, ANKLES]).mean(axis=1)
    postures = ((reach >= share * whole, often, lean) for share, often, lean in _LEANS)
    rows, lean = next((rows, lean) for rows, often, lean in postures if rows.mean() > often)
    span = np.median(((shoulders + hips) / 2 - ankles)[rows], axis=0)
    return span / max(_length(span), 1e-12), lean


def axis_along(direction: Array) -> str:
    """The key of UP_AXES that a unit vector is close to; empty if there is none."""
    return next((name for name, turn in UP_AXES.items() if turn[2] @ direction > _UPRIGHT), "")


def check_handedness(points: Array, health: Health) -> None:
    """Warn if the toes point backwards, where forwards is left × up."""
    left = points[:, HIPS][:, 0] - points[:, HIPS][:, 1]
    up = (points[:, SHOULDERS] - points[:, ANKLES]).mean(axis=1)
    feet = (points[:, TOES] - points[:, ANKLES]).mean(axis=1)
    if ((np.cross(left, up) * feet).sum(axis=1) < 0).mean() > _MIRRORED_SHARE:
        health.warn(
            "mirrored axes",
            "The body is a mirror image: the file's axes are left-handed, or left and right are "
            "swapped. Results are in those axes, so a turn's sense is mirrored too.",
        )


def _length(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))
