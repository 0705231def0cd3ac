"""A motion clip as a smooth function of time, for a plant to perform."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from centroidal_ros.clips.audit import Audit
from centroidal_ros.clips.solver import grounded
from centroidal_ros.control.plant import Plant
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError, first_few
from centroidal_ros.recordings.clips.recording import named_clip
from centroidal_ros.recordings.recording import ClipOptions
from centroidal_ros.robot.model.library import pin
from centroidal_ros.settings import Settings

FINAL_HOLD = 1.0  # [s] for which the last pose has to be kept


class Instant(NamedTuple):
    q: Array  # (nq,), Pinocchio's
    v: Array  # (nv,)
    a: Array  # (nv,)
    touching: list[Mask]  # for each foot, which of its corners


class Reference:
    """The clip in a file, lowered onto the floor, with the contacts that its audit finds."""

    def __init__(self, plant: Plant, path: str) -> None:
        clip, _ = named_clip(Path(path), "", plant.robot, ClipOptions())
        audit = Audit(clip, plant.robot, Settings())
        if others := list(audit.figures()["other_contacts"]):
            raise InputError(
                f"{clip.name} rests on {first_few(others, 3)}; only soles touch in the simulator."
            )
        trajectory = grounded(audit.trajectory, audit.contacts)
        self._model, self._fps = plant.model, clip.fps
        self.duration = (clip.frames - 1) / clip.fps + FINAL_HOLD  # [s]
        leaving = np.append(audit.contacts.in_air[1:], False)
        points = audit.contacts.points & ~leaving[:, None]
        self._touching = [
            points[:, audit.robot.site_of == foot] for foot in range(len(plant.soles))
        ]
        joints = trajectory.joints[:, plant.indices_in(plant.robot.joint_names)]
        self._q = np.hstack((trajectory.pose, joints))

    def at(self, time: float) -> Instant:
        """On a quadratic spline, whose acceleration in each frame is the audited one."""
        model, last = self._model, len(self._q) - 1
        frame = math.floor(time * self._fps + 0.5)
        share, rows = time * self._fps - frame, np.clip([frame - 1, frame, frame + 1], 0, last)
        before, now, after = self._q[rows]
        back, on = pin.difference(model, before, now), pin.difference(model, now, after)
        if frame == 0:
            back = on
        slope, bend = (back + on) / 2, on - back
        q = pin.integrate(model, now, slope * share + bend * (share**2 / 2 + 1 / 8))
        touching = [each[rows[1]] for each in self._touching]
        return Instant(q, (slope + bend * share) * self._fps, bend * self._fps**2, touching)
