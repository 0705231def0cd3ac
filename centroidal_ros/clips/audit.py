"""Every measurement of one clip."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from centroidal_ros.analysis.gait.footfalls import Footfalls, main_bout
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips import residuals
from centroidal_ros.clips.contacts import LIFT, find_contacts
from centroidal_ros.clips.flights import (
    find_flights,
    find_slow_motion,
    flights_agree,
    gravity_ratio,
)
from centroidal_ros.clips.residuals import TORQUE_SLACK
from centroidal_ros.clips.sites import ContactModel
from centroidal_ros.clips.trajectory import Trajectory
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import CONTACTS, find_key, numbers
from centroidal_ros.recordings.clips.plausibility import NORMALISED
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings


class Gait:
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


GRAVITY_TOLERANCE = 0.05  # share
POSITION_SLACK = 1e-3  # [rad or m]: retargeters clamp to limits that were rounded
HOVER_HEIGHT, PENETRATION = 0.04, 0.015  # shares of the robot's size
LASTING = 0.15  # [s]: hovering or a missing wrench is a fault if it lasts so long
SLIDING_SPEED = 0.04  # share of the natural speed
_SLIDING_TIME = 0.07  # [s] over which it is averaged
_RIGHT = re.compile(r"right|(^|_)r(_|$)", re.IGNORECASE)


class Audit:
    """Arrays are by frame (N,), and by foot (N, F), site (N, S) or joint (N, J)."""

    def __init__(self, clip: Clip, model: RobotModel, settings: Settings) -> None:
        self.clip, self.settings = clip, settings
        self.robot = robot = ContactModel(model, settings)
        self.feet = tuple(robot.names[: robot.feet])
        self.assumptions = [*clip.assumptions, *model.warnings.values()]
        self.problems = list(clip.problems)  # of the format
        # (N, 7): the pose of the floor's origin, which a treadmill's belt carries along.
        self.floor = np.zeros((clip.frames, 7))
        self.floor[:, :2] = np.outer(clip.times, settings.ground_velocity)
        self.floor[:, 2] = settings.floor
        pose = clip.base_pose() - self.floor
        self.trajectory = trajectory = Trajectory.of(robot, clip.fps, pose, clip.joint_position())

        self.label_columns = list(range(robot.feet))  # each foot's, in the clip's own contacts
        self.stated = stated = self._stated_contacts()
        contacts = find_contacts(trajectory, stated)
        self.flights = find_flights(trajectory, contacts.in_air)
        if not self.flights:
            contacts, self.flights = find_slow_motion(trajectory, stated) or (contacts, [])
        self.contacts, self.contact = contacts, contacts.sites[:, : robot.feet]
        places = np.array(
            [trajectory.points[0, robot.site_of == f].mean(0) for f in range(robot.feet)]
        )
        self.gait = Gait(clip.times, self.contact, self.feet, contacts.in_air, places[:, :2])

        flying, off_gravity = np.zeros((2, clip.frames), dtype=bool)
        for flight in self.flights:
            span = slice(flight.start, flight.start + flight.frames)
            miss = abs(flight.vertical_acceleration + settings.gravity)
            flying[span] = True
            off_gravity[span] = miss > GRAVITY_TOLERANCE * settings.gravity + 2 * flight.uncertainty
        if stated is None:
            flying |= contacts.in_air  # geometry finds no flight in which the CoM does not fall
        clear = (trajectory.lowest > HOVER_HEIGHT * robot.size + robot.sole_error) & ~flying
        tolerated = PENETRATION * robot.size + robot.sole_error
        self.sunk = -robot.least(trajectory.clearances()) - tolerated  # [m]

        slip = self._slip_speeds()
        self.sliding = slip > SLIDING_SPEED * robot.natural_speed
        # A knee or a hand may roll, so limbs slide only if nothing that touches stands still.
        self.sliding[(contacts.sites & ~self.sliding).any(axis=1), robot.feet :] = False
        self.sliding_speed = float(
            slip[:, : robot.feet].sum() / max(self.contact.sum(), 1)
        )  # [m/s] in contact

        self.judged = clip.fps >= settings.min_rate  # whether the wrench and the torques are
        missing, torques = residuals.least_faults(trajectory, contacts.bearing, limited=True)
        self.missing, self.torque_shares = missing * self.judged, torques * self.judged
        self.position_excess = np.abs(residuals.position_excess(trajectory))
        self.speed_shares = np.pad(np.abs(residuals.speed_shares(trajectory)), ((1, 0), (0, 0)))
        too_far, too_fast = self.position_excess > POSITION_SLACK, self.speed_shares > 1.0
        self.faults: dict[str, Mask] = {
            "wrong gravity": off_gravity,
            "infeasible wrench": self.missing > 1.0,
            "hovering": self.lasting(clear),
            "penetration": self.sunk.max(axis=1) > 0.0,
            "sliding": np.asarray(self.sliding.any(axis=1)),
            "joint limits": np.asarray((too_far | too_fast).any(axis=1)),
            "torque limits": self.torque_shares.max(axis=1) > 1.0 + TORQUE_SLACK,
            "not judged": np.full(clip.frames, not self.judged),
        }

    def _stated_contacts(self) -> Mask | None:
        """(N, F) from the file, if it has any that fit."""
        clip, feet, trajectory = self.clip, self.feet, self.trajectory
        if not (key := find_key(clip.fields, CONTACTS)):
            return None
        try:
            stated = numbers(clip.fields, key, clip.frames, len(feet)) >= 0.5
            if not stated.any():
                raise InputError(f"{key} has no contact at all.")
        except InputError as error:
            self.problems.append(f"Contacts are taken from geometry, because {error}")
            return None
        if len(feet) == 2 and _RIGHT.search(feet[0]) and not _RIGHT.search(feet[1]):
            self.label_columns.reverse()  # files have the left foot first
        if len(feet) <= 6:
            # No format names the columns, so another order wins if its feet are far lower.
            clearances = self.robot.least(trajectory.clearances())[:, : len(feet)]
            height = stated.T @ (clearances - trajectory.lowest[:, None]) / stated.sum()
            orders = list(itertools.permutations(self.label_columns))
            costs = np.array([height[order, range(len(feet))].sum() for order in orders])
            if costs.min() < min(costs[0] / 2, costs[0] - LIFT * self.robot.size):
                self.label_columns = list(orders[costs.argmin()])
        return stated[:, self.label_columns]

    def _slip_speeds(self) -> Array:
        """(N, S) [m/s] along the floor, of the slowest point of each site that stays down."""
        robot, down = self.robot, self.contacts.sites[:, self.robot.site_of]
        slip = residuals.slip(self.trajectory, down)[..., :2]
        steady = uniform_filter1d(slip, self.trajectory.frames_in(_SLIDING_TIME) | 1, axis=0)
        speeds = robot.least(np.linalg.norm(steady, axis=-1) * slip.any(axis=-1))
        return np.vstack((speeds[:1], speeds))

    @property
    def misreadings(self) -> list[str]:
        """The format's faults that cast doubt on the poses themselves, so no repair mends them."""
        return [text for text in self.problems if not text.endswith(NORMALISED)]

    def lasting(self, mask: Mask) -> Mask:
        """`mask` (N,) without its brief stretches."""
        kept = mask.copy()
        for start, stop in runs(mask):
            kept[start:stop] = stop - start >= min(self.trajectory.frames_in(LASTING), len(mask))
        return kept

    def peaks(self, values: Array, above: float = -np.inf) -> dict[str, float]:
        """By joint, worst first: the most of `values` (N, J), where that is `above` a bound."""
        most, names = values.max(axis=0), self.robot.model.joint_names
        return {
            names[j]: float(most[j]) for j in np.argsort(-most, kind="stable") if most[j] > above
        }

    @property
    def gravity_ratio(self) -> float | None:
        return gravity_ratio(self.flights, self.robot.gravity)

    @property
    def why_not_retime(self) -> str:
        """Empty if the flights settle the clip's right speed."""
        ratio, falls = self.gravity_ratio, [-each.vertical_acceleration for each in self.flights]
        if ratio is None:
            return "it has no ballistic flight to measure gravity in"
        if not flights_agree(self.flights):
            return (
                f"its {len(falls)} flights disagree beyond their uncertainty, from "
                f"{min(falls):.2f} to {max(falls):.2f} m/s²"
            )
        if abs(ratio - 1.0) > GRAVITY_TOLERANCE and not self.share("wrong gravity"):
            return f"its gravity of {ratio:.2f} g is too uncertain to call wrong"
        return ""

    @property
    def retime_factor(self) -> float | None:
        """How much faster to play the clip. By Froude similarity, gravity goes with its square."""
        ratio = self.gravity_ratio
        return None if ratio is None or self.why_not_retime else float(ratio**-0.5)

    @property
    def faults_per_frame(self) -> float:
        """How many kinds of fault an average frame has. Clips are ranked by it."""
        return sum(map(self.share, self.faults))

    def share(self, fault: str) -> float:
        return float(self.faults[fault].mean())

    def figures(self) -> dict[str, Any]:
        """As `--json` writes them."""
        clip, gait, lowest = self.clip, self.gait, self.trajectory.lowest
        drifts = [flight.momentum_drift for flight in self.flights]
        bearing = dict(
            zip(self.robot.names, self.contacts.sites.mean(axis=0).tolist(), strict=True)
        )
        limited = np.isfinite(self.robot.model.velocity_limits).any()
        return {
            "name": clip.name,
            "frames": clip.frames,
            "fps": clip.fps,
            "mass": self.robot.model.mass,
            "first_com": (self.trajectory.com[0] + self.floor[0, :3]).tolist(),
            "faults_per_frame": self.faults_per_frame,
            "flights": [asdict(flight) for flight in self.flights],
            "gravity_ratio": self.gravity_ratio,
            "retime_factor": self.retime_factor,
            "why_not_retime": self.why_not_retime,
            "momentum_drift": max(drifts, default=None),
            "infeasible": self.share("infeasible wrench") if self.judged else None,
            "contact_source": "geometry" if self.stated is None else "clip",
            "other_contacts": {k: v for k, v in bearing.items() if v and k not in self.feet},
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
            "position_limits": self.peaks(self.position_excess, POSITION_SLACK),
            "velocity_limits": self.peaks(self.speed_shares, 1.0),
            "torque_limits": self.peaks(self.torque_shares, 1.0 + TORQUE_SLACK),
            "peak_velocity_share": float(self.speed_shares.max()) if limited else None,
            "format_errors": clip.checks,
            "format_faults": self.problems,
            "fault_frames": {name: runs(mask).tolist() for name, mask in self.faults.items()},
            "assumptions": self.assumptions,
        }
