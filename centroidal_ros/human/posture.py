"""What a person's posture shows: axes that are turned or tilted."""

import math
from collections import deque
from operator import sub
from statistics import median

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import IDENTITY, compose, turn_by
from centroidal_ros.human.intake import Frame
from centroidal_ros.human.model.proportions import ANKLES, HEELS, HIPS, SHOULDERS, TOES, stature
from centroidal_ros.settings import Settings

_TILTED = "the body leans so much that the camera is likely tilted"
_KEY = "tilted axes"
_CONVINCING = 5  # poses that are upright, or that are not
_TILTS = 6.0, 7.5  # [°] of lasting lean, at which the warning ends and begins; 5 is natural
_STRETCHED = 0.72  # in statures, from the ankles to the shoulders of a body that stands or walks
_TRAILING = 0.035  # [s] by which a walker's feet are, on average, behind the CoM
_SURE, _KEPT = 15, 40  # poses: after the first a warning may be given; the lean is the last ones'
_TILT_STEPS = 0.06, 0.19  # [s] between two poses that count, before and after `_SURE` of them
_FAR = 0.7  # [m] walked, which show the floor's slope
_NATURAL = 0.09  # [rad] of a walker's lean


class UprightCheck:
    """Someone who has hardly been seen upright is more likely in turned axes than lying."""

    def __init__(self, health: Health) -> None:
        self._health, self._tipped, self._upright = health, 0, 0

    def check(self, points: Array) -> None:
        """Take the next pose (P, 3)."""
        if self._upright == _CONVINCING:
            return
        ups = [(points[SHOULDERS] - points[lower]).sum(axis=0) for lower in (HIPS, ANKLES)]
        tipped = all(up[2] < 0.5 * math.hypot(*up) for up in ups)
        self._tipped, self._upright = self._tipped + tipped, self._upright + (not tipped)
        self._health.flag(
            "body sideways",
            self._upright < _CONVINCING <= self._tipped
            and "The body stays sideways or upside down, so the input's z is likely not up. "
            "Give the camera's pose (TF or skeleton.camera_pose).",
        )


class TiltCheck:
    """A stretched body's CoM is usually over its feet. If it is not, the axes are tilted."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self.reason = ""  # why there are no margins
        self._settings, self._health = settings, health
        self._poses: deque[list[float]] = deque(maxlen=_KEPT)  # lean x, y; lowest point x, y, z
        self._warned, self._waited = False, math.inf

    def check(self, motion: Array, com: Array, frame: Frame, may_fly: bool) -> None:
        """Take the points' `motion` (P, 9) and the CoM's (9,), unless the body `may_fly`."""
        self._waited += frame.step
        if self._waited < _TILT_STEPS[len(self._poses) > _SURE]:
            return
        self._waited, points, poses = 0.0, motion[:, :3], self._poses
        soles = points[HEELS.start : TOES.stop]
        reach = sum(map(math.dist, points[SHOULDERS].tolist(), points[ANKLES].tolist())) / 2
        x, y, z = (com[:3] - _TRAILING * com[3:6] - soles.sum(axis=0) / 4).tolist()
        if may_fly and len(poses) < _CONVINCING:  # they were the start of a run or a jump
            self.reason = ""
            poses.clear()
        if may_fly or not (reach > _STRETCHED * stature(points) and z > math.hypot(x, y) / 2):
            return
        poses.append([x / z, y / z, *soles[soles[:, 2].argmin()].tolist()])
        lean = complex(median(pose[0] for pose in poses), median(pose[1] for pose in poses))
        ahead, aside, rise = map(sub, poses[-1][2:], poses[0][2:])
        if abs(way := complex(ahead, aside)) > _FAR and not frame.signs.root_relative:
            # In tilted axes the floor slopes down where the body leans, and is the better measure.
            # On a ramp or with a walking frame only one of the two is off: the smaller counts.
            forward, floor = way / abs(way), -rise / abs(way)
            body = (lean * forward.conjugate()).real
            ahead = floor if abs(floor - body) < _NATURAL else min(floor, body, key=abs)
            lean += forward * (ahead - body)
        tilt = math.degrees(math.atan(abs(lean)))
        self.reason = _TILTED if tilt > _TILTS[not self.reason] else ""
        # A file's reader may have said it already, in the file's own axes.
        if len(poses) > _SURE and (self._warned or _KEY not in self._health.warnings):
            self._warned = bool(self.reason)
            self._health.flag(_KEY, self.reason and self._advice(tilt, -1j * lean))

    def _advice(self, tilt: float, axis: complex) -> str:
        turn, settings = math.radians(tilt) * axis / abs(axis), self._settings
        text = (
            f"The body usually leans {tilt:.0f}°, so the camera is likely tilted that much, and "
            f"there are no margins. Turn its pose by a roll of {turn.real:.2f} and a pitch of "
            f"{turn.imag:.2f} rad about the world's axes"
        )
        if settings.world_frame and not settings.camera_pose:
            return f"{text}, in TF or with skeleton.camera_pose."
        given = settings.camera_pose or IDENTITY
        turned = compose((0.0, 0.0, 0.0, *turn_by(turn.real, turn.imag, 0.0)), given)
        listed = ",".join(str(round(value, 3) + 0.0) for value in (*given[:3], *turned[3:]))
        return f"{text}: skeleton.camera_pose:=[{listed}]"
