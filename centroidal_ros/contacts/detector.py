"""The last stage of both pipelines: the surface, the feet on it, and what else bears the body.

The estimate of the surface and of the other sites updates at 8 to 50 Hz. Which feet touch follows
from it at each instant.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.sites import CARRIED, SiteFilter
from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.surface import Surface
from centroidal_ros.contacts.touch import (
    Corner,
    Corners,
    Patch,
    Tolerances,
    feet_in_contact,
    overruled,
)
from centroidal_ros.core.arrays import NS_PER_S, Array, Mask
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState, Ground
from centroidal_ros.core.support import HAND, Site, SitePatches, Support
from centroidal_ros.settings import Settings

_UNEVEN_PERIOD_NS, _LEVEL_PERIOD_NS = 19_000_000, 79_000_000  # between updates of the surface
_CHECK_PERIOD_NS = 190_000_000  # between checks for the warnings
_LONGEST_GAP_NS = 2_500_000_000  # after a longer one, the body may be anywhere
_SUNK = 0.1  # [m] under a floor that was set
_WORTH_A_NOTE = 0.025  # [m] between the surface and z = 0
_LASTING_NS = {"belt": NS_PER_S, "sunk": NS_PER_S // 2, "raised": NS_PER_S // 2}


class Footing(NamedTuple):
    """What a body has to stand on, as of one update."""

    ground: Ground
    patches: Sequence[Patch]  # on which each foot would touch
    normal: Array  # (3,) of them all
    surfaces: Sequence[float]  # [m], z under each foot, as published
    tolerances: Tolerances
    depths: Sequence[float]  # [m] of a person's sole under the heel and toe keypoints
    unknown: str  # as in `Support`
    others: SitePatches
    holds_on: bool  # a hand may bear the body's load, which then is no sign that a foot touches

    def touches(
        self, soles: Sequence[Corners], load: float, foot_loads: list[float] | None = None
    ) -> tuple[list[bool], list[list[float]]]:
        """Whether each foot touches, and the clearances [m] of its corners.

        The loads are shares of the weight: that on the body, and those measured under the feet.
        """
        clearances = list(map(Patch.clearances, self.patches, soles))
        slips = map(min, map(Patch.slips, self.patches, soles))
        load = math.nan if self.holds_on else load
        touching = feet_in_contact(map(min, clearances), slips, load, self.tolerances)
        return overruled(touching, foot_loads), clearances


class ContactDetector(ABC):
    """A kind of body says where its soles and sites are. States come in the order of time.

    To give a body a further site, add it to `_sites` and its point to `_places`.
    """

    _stance_period_ns = _LEVEL_PERIOD_NS  # between updates while all feet stand on level ground
    _site_period_ns = 0  # the same for the other sites, while the feet are enough
    _sites: Sequence[Site]
    _level_axes = True  # in tilted ones, a body seems to lean on something

    def __init__(self, settings: Settings, health: Health, key: str, source: str) -> None:
        """`key` names the warning about the floor, and `source` what gives the body's height."""
        self._settings, self._warnings = settings, _FloorWarnings(settings, health, key, source)
        self._depths = 0.0, 0.0  # as in `Footing`
        self._updated_ns, self._period_ns = -math.inf, 0

    @abstractmethod
    def _soles(self, state: CentroidalState, depths: Sequence[float]) -> list[list[Corner]]:
        """Each foot's points."""

    @abstractmethod
    def _tolerances(self, state: CentroidalState) -> Tolerances:
        """For this input, as it is now."""

    @abstractmethod
    def _places(self, state: CentroidalState) -> list[Corner]:
        """The point of each of `_sites`."""

    def _felt(self, state: CentroidalState, places: list[Corner]) -> tuple[list[float], float]:
        """The `loads` and the `lift` of `SiteFilter.update`."""
        return [math.nan] * len(places), math.nan

    def _foot_loads(self, state: CentroidalState) -> list[float] | None:
        """Each foot's measured share of body weight; NaN where it is not measured."""
        return None

    def _on_ground(self, sole: Corners, patch: Patch) -> Corners:
        """Of a sole that lies at rest on a new foothold, the points that show the surface."""
        return sole

    def _is_due(self, stamp_ns: int) -> bool:
        return not 0 <= stamp_ns - self._updated_ns < self._period_ns

    def _place(self, state: CentroidalState) -> Footing:
        """Learn from a state if an update is due, and set its ground."""
        if self._is_due(state.stamp_ns):
            self._footing = self._update(state, state.stamp_ns)
        state.ground = self._footing.ground
        return self._footing

    def _on_footing(
        self, feet: tuple[str, ...], points: Array, active: Mask, footing: Footing
    ) -> Support:
        ground = np.array(footing.surfaces), footing.normal, self._settings.friction
        return Support(feet, points, active, *ground, footing.others, footing.unknown)

    def _update(self, state: CentroidalState, stamp_ns: int) -> Footing:
        soles, tolerances = self._soles(state, self._depths), self._tolerances(state)
        if not 0 <= stamp_ns - self._updated_ns < _LONGEST_GAP_NS:
            self._surface = Surface(self._settings, soles, tolerances.level, self._on_ground)
            self._others = SiteFilter(self._sites)
            self._check_ns = self._sites_ns = stamp_ns
        surface, others = self._surface, self._others
        body, loads = Statics(state, surface.ground, surface.belt.velocity), self._foot_loads(state)
        alone = not (others.patches.any and others.patches.bearing.any())
        surface.update(
            stamp_ns, soles, body, loads, tolerances, holds_on=others.holding, alone=alone
        )
        if stamp_ns >= self._sites_ns or others.alert:
            self._sites_ns, places = stamp_ns + self._site_period_ns, self._places(state)
            for site, place in zip(self._sites, places, strict=True):
                if site.kind != HAND and place[2] < surface.ground + site.radius:
                    surface.stay_under(place[2], site.radius)
            felt, body.z_is_up = self._felt(state, places), self._level_axes
            others.update(stamp_ns, places, *felt, surface, body, tolerances)
        self._updated_ns, self._period_ns = stamp_ns, _UNEVEN_PERIOD_NS
        if surface.standing and not others.holding and surface.is_level(tolerances.level):
            all_stand = len(surface.standing) == len(soles)
            self._period_ns = self._stance_period_ns if all_stand else _LEVEL_PERIOD_NS
        if stamp_ns >= self._check_ns:
            self._check_ns = stamp_ns + _CHECK_PERIOD_NS
            self._check(state, body)
        if others.holding and others.patches.any:  # beside a grip, only a foot at rest bears
            tolerances = tolerances._replace(speed=tolerances.rest)
        return Footing(
            Ground(state.ground.gravity, surface.ground, surface.belt.treadmill),
            surface.patches,
            surface.patches[0].normal,
            surface.heights,
            tolerances,
            self._depths,
            others.reason,
            others.patches,
            others.holding,
        )

    def _check(self, state: CentroidalState, body: Statics) -> None:
        """Raise or clear the warnings about the floor."""
        if not body.velocity_known:
            return
        surface, warnings, tolerances = self._surface, self._warnings, self._tolerances(state)
        warnings.check_belt(state.stamp_ns, surface.belt.treadmill)
        warnings.check_drift(surface.drift, tolerances.reach + tolerances.level)
        gap = min(map(sub, (foot.height for foot in surface.feet), surface.heights))
        carried = self._others.reason == CARRIED
        warnings.check_height(state.stamp_ns, gap, surface.ground, bool(surface.standing), carried)


class _FloorWarnings:
    """What the user should know about the surface under the feet."""

    def __init__(self, settings: Settings, health: Health, key: str, source: str) -> None:
        self._settings, self._health, self._key, self._source = settings, health, key, source
        self._told = settings.ground_from_feet
        self._since_ns: dict[str, float] = {}

    def check_height(
        self, stamp_ns: int, gap: float, ground: float, touches: bool, carried: bool
    ) -> None:
        """From the body's least height over its surface [m], and z of the ground [m]."""
        health, text = self._health, ""
        if self._lasts("sunk", gap < -_SUNK, stamp_ns):
            text = f"The body reaches {-gap:.2f} m below the floor."
        elif carried and gap > _SUNK / 2:
            text = f"The feet hang {gap:.2f} m above the floor: the body is carried, or its height"
            text += " drifts."
        is_set = self._settings.ground_height is not None
        advice = " and ground_height, or leave that unset" if is_set else ""
        health.flag(self._key, text and f"{text} Check {self._source}{advice}.")
        raised = abs(ground - self._settings.floor) > _WORTH_A_NOTE
        if raised or self._told:
            health.figures["ground height [m]"] = ground
        if self._lasts("raised", raised and touches, stamp_ns) and not self._told:
            self._told = True
            health.inform(
                f"The feet stand at z = {ground:.2f} m, so the surface is learnt from them. "
                "For a level floor, set ground_height."
            )

    def check_drift(self, drift: float, limit: float) -> None:
        """From how far [m] the planted feet have risen."""
        self._health.flag(
            "drift",
            abs(drift) >= limit
            and f"The planted feet have {'risen' if drift > 0 else 'sunk'} {abs(drift):.2f} m: the "
            f"height drifts, and the ground follows it. Check {self._source}.",
        )

    def check_belt(self, stamp_ns: int, velocity: tuple[float, float]) -> None:
        """From the velocity [m/s] at which the ground is seen to move."""
        self._health.flag(
            "feet slide",
            self._lasts("belt", velocity != tuple(self._settings.ground_velocity), stamp_ns)
            and f"The standing foot moves at [{velocity[0]:.2f}, {velocity[1]:.2f}] m/s. "
            "That is taken for a treadmill's belt. Set ground_velocity if you know it better.",
        )

    def _lasts(self, sign: str, holds: bool, stamp_ns: int) -> bool:
        since_ns = min(self._since_ns.get(sign, math.inf), stamp_ns) if holds else math.inf
        self._since_ns[sign] = since_ns
        return stamp_ns - since_ns >= _LASTING_NS[sign]
