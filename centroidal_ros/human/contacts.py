"""A person's contacts: the feet, and the other sites."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np

from centroidal_ros.contacts.detector import ContactDetector, Footing
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.touch import FIRM_LOAD, Corner, Corners, Patch, Tolerances
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.core.support import BODY, HAND, SEAT, Site, Support
from centroidal_ros.human.model.proportions import ANKLES, HEELS, TOES, facing, stature
from centroidal_ros.human.posture import UprightCheck
from centroidal_ros.human.pressure import ENDS, FEET, FootSize, sole_outline
from centroidal_ros.settings import Settings

_TOLERANCES = Tolerances(height=0.025, speed=0.8, reach=0.055, level=0.05, astray=0.25)
_NOISE_BANDWIDTH = 20.0  # [1/s]: a foot's speed is this much noisier than its keypoints
# A foot known only by its ankle seems to rise and move while it rolls over the toes.
_ROLL_RISE, _ROLL_SPEED = 0.08, 0.7  # [m], [m/s]
_SOLE_DEPTH = 0.022  # in statures, under the heel and toe keypoints
_HEEL_SAMPLES = 15
_HEEL_LIFT = 0.04  # [m] at most between those two keypoints, on a flat foot
# [m] by which the heel, or the toe, may be higher than the other end and still bear load.
# Toes get more: a shoe curves up at the front, and a landing foot flattens within two frames.
_FLAT = 0.04, 0.075
# By name: the landmark, the kind and the radius in statures. Every kind bears on the floor. A SEAT
# also rests above it, and a HAND holds on anywhere.
SITES = {
    "seat": ("mid_hip", SEAT, 0.06),
    "trunk": ("mid_shoulder", BODY, 0.06),
    **{f"{side}_hand": (f"{side}_wrist", HAND, 0.025) for side in FEET},
    **{f"{side}_knee": (f"{side}_knee", BODY, 0.04) for side in FEET},
}
_HIGHEST_SEAT = 0.435  # in statures, of the hips over the soles: a high stool


class PersonContacts(ContactDetector):
    """Reads `motion`, `noise` and `absent` of the state's body."""

    def __init__(self, settings: Settings, health: Health) -> None:
        source = "the camera's pose (TF or skeleton.camera_pose)"
        super().__init__(settings, health, "body off the floor", source)
        self.size = FootSize(0.0, 0.0, 0.0)
        self.on_feet = True  # as last seen, they alone bear the body
        self.belt: Sequence[float] = settings.ground_velocity  # x, y [m/s], as last seen
        self._heel_lifts: deque[float] = deque(maxlen=_HEEL_SAMPLES)  # [m], of the latest flat feet
        self._upright = UprightCheck(health)

    def measure(self, motion: Array, sites: Array) -> None:
        """Take the body's size from its first `motion` (P, 9), and `Person.sites`."""
        self._site_weights = sites
        if not self.size.stature:
            self._fit_soles(float(stature(motion[:, :3])))

    def follow(
        self, state: CentroidalState, unknown: str, untrue: str
    ) -> tuple[list[bool], Sequence[float]]:
        """Give a state its ground and its support.

        `unknown` is why the contacts cannot be told, and `untrue` why the axes are not level;
        each is empty if there is no such reason. Either withholds the margins, and with `unknown`
        no foot is said to touch.

        Gives which feet bear the body, if they do so alone, and the ground's z [m] under each.
        """
        self._level_axes = not untrue
        footing = self._place(state)
        self.belt = state.ground.velocity
        self.on_feet = not (footing.others.any or footing.unknown or unknown)
        if unknown or untrue:
            footing = footing._replace(unknown=unknown or untrue)
        soles = self._soles(state, footing.depths)
        touching, heights = footing.touches(soles, state.force.item(2) / state.weight)
        touching = [touches and not unknown for touches in touching]
        state.find_support = partial(self._support, footing, soles, touching, heights)
        # Noise can show some force in flight. With both feet up, that must not give a ZMP.
        free = not (any(touching) or footing.others.any)
        state.airborne = free and state.force.item(2) < FIRM_LOAD * state.weight
        return [each and self.on_feet and not untrue for each in touching], footing.surfaces

    def _fit_soles(self, size: float) -> None:
        """For a stature [m], and the heel's lift as it has been seen."""
        depth, lift = _SOLE_DEPTH * size, median_low(self._heel_lifts or [0.0])
        self.size = FootSize(size, depth, lift)
        self._depths = depth + lift / 2, depth - lift / 2
        balls = {name: (kind, radius * size) for name, (_, kind, radius) in SITES.items()}
        balls |= {name: (HAND, site.radius) for name, site in self._settings.sites.items()}
        self._sites = [
            Site(name, kind, radius, radius + _TOLERANCES.level, _HIGHEST_SEAT * size)
            for name, (kind, radius) in balls.items()
        ]

    def _soles(self, state: Any, depths: Sequence[float]) -> list[list[Corner]]:
        points = state.body.motion[HEELS.start : TOES.stop, :6].tolist()
        lowered: list[Corner]
        lowered = [(x, y, z - depths[n // 2], *v) for n, (x, y, z, *v) in enumerate(points)]
        return [lowered[0::2], lowered[1::2]]

    def _tolerances(self, state: Any) -> Tolerances:
        noise, (height, speed, reach, *same) = state.body.noise, _TOLERANCES
        height, speed = height + 2 * noise, speed + _NOISE_BANDWIDTH * noise
        if any(state.body.absent[TOES].tolist()):
            return Tolerances(height + _ROLL_RISE, speed + _ROLL_SPEED, reach + _ROLL_RISE, *same)
        return Tolerances(height, speed, reach, *same)

    def _on_ground(self, sole: Corners, patch: Patch) -> Corners:
        """Its middle alone, since trackers differ in how high they put the heel and the toe."""
        heel, toe = sole
        heel_gap, toe_gap = patch.clearances(sole)
        lift = heel_gap + self._depths[0] - toe_gap - self._depths[1]
        self._heel_lifts.append(min(max(lift, -_HEEL_LIFT), _HEEL_LIFT))
        return [[(back + front) / 2 for back, front in zip(heel, toe, strict=True)]]

    def _places(self, state: Any) -> list[Corner]:
        return list((self._site_weights @ state.body.motion[:, :6]).tolist())

    def _check(self, state: Any, body: Statics) -> None:
        points = state.body.motion[: ANKLES.stop, :3]
        if len(self._heel_lifts) < _HEEL_SAMPLES:  # the first frames must not settle it alone
            for foot in self._surface.standing:
                if max(foot.slips) < self._tolerances(state).rest:
                    self._on_ground(foot.sole, Patch(slope=self._surface.slope))
        self._fit_soles(0.8 * self.size.stature + 0.2 * float(stature(points)))
        self._upright.check(points)
        super()._check(state, body)

    def _support(
        self,
        footing: Footing,
        soles: list[list[Corner]],
        touching: list[bool],
        heights: list[list[float]],
        state: Any,
    ) -> Support:
        forward, size = facing(state.body.motion), sum(footing.depths) / (2 * _SOLE_DEPTH)
        outlines, active = [], []
        for foot, ((heel, toe), over) in enumerate(zip(soles, heights, strict=True)):
            down = [touching[foot] and over[end] < min(over) + _FLAT[end] for end in (0, 1)]
            patch = footing.patches[foot]
            half = (patch.height_under(toe) - patch.height_under(heel)) / 2
            placed = [
                footing.surfaces[foot] + tilt + (0.0 if bears else max(height, 0.0))
                for tilt, bears, height in zip((-half, half), down, over, strict=True)
            ]
            outlines.append(sole_outline(soles[foot], placed, forward, size))
            active.append(down)
        return self._on_footing(FEET, np.array(outlines), np.array(active)[:, ENDS], footing)
