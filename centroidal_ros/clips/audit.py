"""Every measurement of one clip."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from centroidal_ros.analysis.gait.footfalls import Footfalls, main_bout
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips import residuals
from centroidal_ros.clips.contacts import LIFT, filled, find_contacts, find_flights, find_slow_jumps
from centroidal_ros.clips.motion import ClipMotion, ContactModel
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.checks import NORMALISED
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import CONTACTS
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

GRAVITY_TOLERANCE = 0.05  # share of gravity by which a flight may be off
MODEL_ERROR = 0.02  # share of a flight's acceleration: wrong masses bias it, but leave no residual
POSITION_SLACK = 1e-3  # [rad or m]: retargeters clamp to limits that were rounded
HOVER_HEIGHT, PENETRATION = 0.04, 0.015  # shares of the robot's size, over and under the floor
LASTING = 0.15  # [s]: hovering or a missing wrench is a fault if it lasts so long
SLIDING_SPEED, SLIDING_TIME = 0.04, 0.07  # share of the natural speed; [s] that average out jitter
_RIGHT = re.compile(r"right|(^|_)r(_|$)", re.IGNORECASE)


class ClipGait:
    """The gait in a clip's `contact` (N, F) at `times` (N,) [s], with N at least 1.

    `in_air` (N,) is for a body that may rest on more than its feet. `places` are as in `Footfalls`.
    """

    def __init__(
        self,
        times: Array,
        contact: Mask,
        feet: Sequence[str],
        in_air: Mask | None = None,
        places: Array | None = None,
    ) -> None:
        off_feet = np.asarray(~contact.any(axis=1))
        in_air = off_feet if in_air is None else in_air
        # The shares of all frames in which each foot touches, two or more do, and none does.
        self.duty_factor = dict(zip(feet, contact.mean(axis=0).tolist(), strict=True))
        self.double_support = float((contact.sum(axis=1) >= 2).mean())
        self.airborne = float(in_air.mean())
        # [s] of each flight between two contacts.
        flights = [(start, stop) for start, stop in runs(in_air) if start > 0 and stop < len(times)]
        self.flight_times = tuple(float(times[stop] - times[start]) for start, stop in flights)
        bouts = Footfalls(times, contact, feet, places, resting=off_feet & ~in_air).bouts()
        main = main_bout(bouts) if bouts else None
        self.kind = main.gait if main else "other"
        self.cadence = main.cadence if main else None  # [steps/min]
        self.sentence = main.describe() if main else "No regular gait."


class Audit:
    """Arrays are by frame (N,), and by foot (N, F), site (N, S) or joint (N, J)."""

    def __init__(self, clip: Clip, model: RobotModel, settings: Settings) -> None:
        self.clip, self.settings, self.problems = clip, settings, list(clip.problems)
        self.robot = robot = ContactModel(model, settings)
        self.feet = robot.names[: robot.feet]
        times = np.arange(clip.frames) / clip.fps
        # (N, 7): the pose of the floor's origin, which a treadmill's belt carries along.
        self.floor = np.zeros((clip.frames, 7))
        self.floor[:, :2] = np.outer(times, settings.ground_velocity)
        self.floor[:, 2] = settings.floor
        pose = clip.base_pose() - self.floor
        self.motion = motion = ClipMotion.of(robot, clip.fps, pose, clip.joint_position())

        self.label_columns = list(range(robot.feet))  # each foot's, in the clip's own contacts
        self.labels = self._labels()
        contacts = find_contacts(motion, self.labels)
        if not (flights := find_flights(motion, contacts.in_air)):
            contacts, flights = find_slow_jumps(motion, self.labels) or (contacts, [])
        self.contacts, self.flights = contacts, flights
        self.contact = contacts.sites[:, : robot.feet]
        soles = np.array([motion.points[0, robot.site_of == f].mean(0) for f in range(robot.feet)])
        self.gait = ClipGait(times, self.contact, self.feet, contacts.in_air, soles[:, :2])

        # Of the flight that each frame is in, as in `Flight`, and zero outside flights.
        falls, uncertainties, self.drifts = by_frame = np.zeros((3, clip.frames))
        for start, frames, *values in flights:
            by_frame.T[start : start + frames] = values
        self.gravity_errors = np.abs(falls + robot.gravity) * (falls != 0.0)  # [m/s²]
        tolerated = GRAVITY_TOLERANCE * robot.gravity + 2 * uncertainties
        # A clip's labels may call hovering a flight, but geometry does not.
        flying = contacts.in_air if self.labels is None else falls != 0.0
        floats = motion.lowest > HOVER_HEIGHT * robot.size + robot.sole_error
        depths = -motion.clearances(robot.thinnest)
        self.sunk = depths - PENETRATION * robot.size - robot.sole_error  # [m] beyond the tolerance

        slip = self._slip_speeds()
        self.sliding = slip > SLIDING_SPEED * robot.natural_speed
        # A knee or a hand may roll, so limbs slide only if nothing that touches stands still.
        self.sliding[(contacts.sites & ~self.sliding).any(axis=1), robot.feet :] = False
        self.sliding_speed = float(slip[:, : robot.feet].sum() / max(self.contact.sum(), 1))

        self.judged = clip.fps >= settings.min_rate  # whether the wrench and the torques are
        missing, torques = residuals.least_faults(motion, contacts.bearing, limited=True)
        self.missing, self.torque_shares = missing * self.judged, torques * self.judged
        self.speed_shares = np.pad(np.abs(residuals.speed_shares(motion)), ((1, 0), (0, 0)))
        self.limits = {  # the values (N, J), and the bound above which they break the limit
            "position": (np.abs(residuals.position_excess(motion)), POSITION_SLACK),
            "velocity": (self.speed_shares, 1.0),
            "torque": (self.torque_shares, 1.0 + residuals.TORQUE_SLACK),
        }
        too_far, too_fast, too_hard = (v.max(axis=1) > bound for v, bound in self.limits.values())
        self.faults: dict[str, Mask] = {
            "wrong gravity": self.gravity_errors > tolerated,
            "infeasible wrench": self.missing > 1.0,
            "hovering": self.lasting(floats & ~flying),
            "penetration": self.sunk.max(axis=1) > 0.0,
            "sliding": self.sliding.max(axis=1),
            "joint limits": too_far | too_fast,
            "torque limits": too_hard,
            "not judged": np.full(clip.frames, not self.judged),
        }
        self.faults_per_frame = sum(map(self.share, self.faults))  # clips are ranked by it
        self.gravity_ratio, self.why_not_retime = self._gravity()
        # How much faster to play the clip. By Froude similarity, gravity goes with its square.
        ratio = None if self.why_not_retime else self.gravity_ratio
        self.retime_factor = ratio and ratio**-0.5
        # The format's faults that cast doubt on the poses themselves, so no repair mends them.
        self.misreadings = [text for text in self.problems if not text.endswith(NORMALISED)]

    def _labels(self) -> Mask | None:
        """(N, F): the file's own contacts, if it has any that fit."""
        feet, motion = self.feet, self.motion
        if not (key := self.clip.find(*CONTACTS)):
            return None
        try:
            if not (labels := self.clip.rows(key, len(feet)) >= 0.5).any():
                raise InputError(f"{key} has no contact at all.")
        except InputError as error:
            self.problems.append(f"Contacts are taken from geometry, because {error}")
            return None
        if len(feet) == 2 and _RIGHT.search(feet[0]) and not _RIGHT.search(feet[1]):
            self.label_columns.reverse()  # files have the left foot first
        if len(feet) <= 6:
            # No format names the columns, so another order wins if its feet are far lower.
            clearances = motion.clearances(self.robot.thinnest)[:, : len(feet)]
            height = labels.T @ (clearances - motion.lowest[:, None]) / labels.sum()
            orders = list(itertools.permutations(self.label_columns))
            costs = np.array([height[order, range(len(feet))].sum() for order in orders])
            if costs.min() < min(costs[0] / 2, costs[0] - LIFT * self.robot.size):
                self.label_columns = list(orders[costs.argmin()])
        return labels[:, self.label_columns]

    def _slip_speeds(self) -> Array:
        """(N, S) [m/s] along the floor, of the slowest point of each site that stays down."""
        slip = residuals.slip(self.motion, self.contacts.sites[:, self.robot.site_of])[..., :2]
        steady = uniform_filter1d(slip, self.motion.frames_in(SLIDING_TIME) | 1, axis=0)
        speeds = self.robot.least(np.linalg.norm(steady, axis=-1) * slip.any(axis=-1))
        return np.vstack((speeds[:1], speeds))

    def _gravity(self) -> tuple[float | None, str]:
        """The flights' gravity over the true one, and why it does not settle the clip's speed."""
        if not self.flights:
            return None, "it has no ballistic flight to measure gravity in"
        _, frames, accelerations, uncertainties, _ = np.transpose(self.flights)
        # Under equal noise, the variance of a parabola's curvature falls with the fifth power.
        falls, mean = -accelerations, -float(np.average(accelerations, weights=frames**5))
        ratio = mean / self.robot.gravity
        if (np.abs(falls - mean) > 3 * uncertainties + MODEL_ERROR * mean).any():
            why = f"its {len(falls)} flights disagree beyond their uncertainty"
            return ratio, f"{why}, from {falls.min():.2f} to {falls.max():.2f} m/s²"
        if abs(ratio - 1.0) > GRAVITY_TOLERANCE and not self.share("wrong gravity"):
            return ratio, f"its gravity of {ratio:.2f} g is too uncertain to call wrong"
        return ratio, ""

    def lasting(self, mask: Mask) -> Mask:
        """`mask` (N,) without its brief stretches."""
        least = max(min(self.motion.frames_in(LASTING), len(mask)), 1)
        return ~filled(~np.pad(mask, 1), least - 1)[1:-1]

    def peaks(self, values: Array, above: float = -np.inf) -> dict[str, float]:
        """By joint, worst first: the most of `values` (N, J), where that is `above` a bound."""
        peaks = zip(self.robot.model.joint_names, values.max(axis=0).tolist(), strict=True)
        return {name: peak for name, peak in sorted(peaks, key=lambda p: -p[1]) if peak > above}

    def share(self, fault: str) -> float:
        return float(self.faults[fault].mean())

    def figures(self) -> dict[str, Any]:
        """As `--json` writes them."""
        clip, gait, model, lowest = self.clip, self.gait, self.robot.model, self.motion.lowest
        touching = zip(self.robot.names, self.contacts.sites.mean(axis=0).tolist(), strict=True)
        limited = np.isfinite(model.velocity_limits).any()
        return {
            "name": clip.name,
            "frames": clip.frames,
            "fps": clip.fps,
            "mass": model.mass,
            "first_com": (self.motion.com[0] + self.floor[0, :3]).tolist(),
            "faults_per_frame": self.faults_per_frame,
            "flights": [flight._asdict() for flight in self.flights],
            "gravity_ratio": self.gravity_ratio,
            "retime_factor": self.retime_factor,
            "why_not_retime": self.why_not_retime,
            "momentum_drift": float(self.drifts.max()) if self.flights else None,
            "infeasible": self.share("infeasible wrench") if self.judged else None,
            "contact_source": "geometry" if self.labels is None else "clip",
            "other_contacts": {k: share for k, share in touching if share and k not in self.feet},
            "gait": gait.kind,
            "duty_factor": gait.duty_factor,
            "double_support": gait.double_support,
            "airborne": gait.airborne,
            "flight_times": list(gait.flight_times),
            "cadence": gait.cadence,
            "ground_penetration": max(0.0, -float(lowest.min())),
            "hovering": self.share("hovering"),
            "hover_height": float(lowest[self.faults["hovering"]].max(initial=0.0)),
            "foot_sliding": self.sliding_speed,
            **{f"{kind}_limits": self.peaks(*limit) for kind, limit in self.limits.items()},
            "peak_velocity_share": float(self.speed_shares.max()) if limited else None,
            "format_errors": clip.checks,
            "format_faults": self.problems,
            "fault_frames": {name: runs(mask).tolist() for name, mask in self.faults.items()},
            "assumptions": [*clip.assumptions, *model.warnings.values()],
        }
