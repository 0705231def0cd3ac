"""Every measurement of one clip."""

from dataclasses import asdict
from typing import Any

import numpy as np

from centroidal_ros.analysis.audit import contacts, kinematics
from centroidal_ros.analysis.audit.dynamics import estimate_dynamics, infeasible_frames
from centroidal_ros.analysis.audit.flights import (
    find_flights,
    find_slow_motion,
    flights_agree,
    gravity_ratio,
)
from centroidal_ros.analysis.audit.gait import Gait
from centroidal_ros.analysis.audit.geometry import clip_geometry
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.core.arrays import Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

GRAVITY_TOLERANCE = 0.05  # share


class Audit:
    """Masks are by frame, (N,) or by foot too (N, F). Shares are of all frames."""

    def __init__(self, clip: Clip, model: RobotModel, settings: Settings) -> None:
        self.clip, self.settings, self.mass = clip, settings, model.mass  # [kg]
        self.feet = tuple(foot.name for foot in model.feet)
        self.assumptions = [*clip.assumptions, *model.warnings.values()]
        self.problems = list(clip.problems)  # of the format
        self.geometry = geometry = clip_geometry(clip, model, settings)
        dynamics = estimate_dynamics(clip, model, settings)
        self.inertia = dynamics.inertia  # [kg m²], the mean principal moment
        self.wrench_known = bool(np.isfinite(dynamics.wrench).any())

        try:
            stated = contacts.stated_contacts(clip, self.feet, geometry)
        except InputError as error:
            stated = None
            self.problems.append(f"Contacts are taken from geometry, because {error}")
        self.contact_source = "geometry" if stated is None else "clip"
        contact = contacts.geometric_contacts(geometry) if stated is None else stated
        self.on_other_parts = contacts.on_other_parts(geometry)  # more than the feet may bear it
        feet_only, momentum = ~self.on_other_parts, dynamics.angular_momentum
        self.flights = find_flights(geometry, ~contact.any(axis=1) & feet_only, momentum)
        if not self.flights:
            contact, self.flights = find_slow_motion(geometry, stated, momentum) or (contact, [])
        self.contact, in_air = contact, ~contact.any(axis=1) & feet_only
        places = geometry.soles[0, ..., :2].mean(axis=1)
        self.gait = Gait(clip.times, contact, self.feet, in_air, places)

        flying, off_gravity = np.zeros((2, clip.frames), dtype=bool)
        for flight in self.flights:
            span = slice(flight.start, flight.start + flight.frames)
            miss = abs(flight.vertical_acceleration + settings.gravity)
            flying[span] = True
            off_gravity[span] = miss > GRAVITY_TOLERANCE * settings.gravity + 2 * flight.uncertainty
        if stated is None:
            flying |= in_air  # geometry finds no flight in which the CoM does not fall

        slip = kinematics.slip_speeds(geometry, contact)
        self.sliding = slip > kinematics.SLIDING_SPEED * geometry.natural_speed
        self.sliding_speed = float(slip.sum() / max(contact.sum(), 1))  # [m/s], mean in contact
        self.limits = kinematics.check_joint_limits(clip, model)
        infeasible = infeasible_frames(geometry, dynamics, contact, model.mass, settings.friction)
        self.faults: dict[str, Mask] = {
            "wrong gravity": off_gravity,
            "infeasible wrench": infeasible & feet_only,
            "hovering": kinematics.hovering(geometry, flying) & feet_only,
            "penetration": kinematics.penetration_depth(geometry, geometry.lowest) > 0.0,
            "sliding": np.asarray(self.sliding.any(axis=1)),
            "joint limits": self.limits.broken,
        }

    @property
    def gravity_ratio(self) -> float | None:
        return gravity_ratio(self.flights, self.geometry.gravity)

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
        clip, gait, lowest = self.clip, self.gait, self.geometry.lowest
        drifts = [f.momentum_drift for f in self.flights if f.momentum_drift is not None]
        return {
            "name": clip.name,
            "frames": clip.frames,
            "fps": clip.fps,
            "mass": self.mass,
            "first_com": (self.geometry.com[0] + (0.0, 0.0, self.settings.floor)).tolist(),
            "faults_per_frame": self.faults_per_frame,
            "flights": [asdict(flight) for flight in self.flights],
            "gravity_ratio": self.gravity_ratio,
            "retime_factor": self.retime_factor,
            "why_not_retime": self.why_not_retime,
            "momentum_drift": max(drifts, default=None),
            "infeasible": self.share("infeasible wrench") if self.wrench_known else None,
            "contact_source": self.contact_source,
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
            "position_limits": self.limits.beyond_position,
            "velocity_limits": self.limits.too_fast(),
            "peak_velocity_share": max(self.limits.speed_share.values(), default=None),
            "format_errors": clip.checks,
            "format_faults": self.problems,
            "fault_frames": {name: runs(mask).tolist() for name, mask in self.faults.items()},
            "assumptions": self.assumptions,
        }
