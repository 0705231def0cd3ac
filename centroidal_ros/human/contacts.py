"""The last stage for people: the floor, and what touches it."""

from typing import cast

import numpy as np

from centroidal_ros.core.arrays import components
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.human.footing import Footing, FootingWatch, check_belt, find_footing
from centroidal_ros.human.observation import check_posture
from centroidal_ros.human.person import HumanBody
from centroidal_ros.settings import Settings

_FIRM_LOAD = 0.5  # share of body weight; a firmer force wins over the feet, as on a box


class PersonContacts:
    """Follows the instants or series of one run, in time order."""

    def __init__(self, settings: Settings, health: Health) -> None:
        self._settings, self._health = settings, health
        self._watch: FootingWatch | None = None

    def follow(self, state: CentroidalState) -> None:
        """Set the state's ground, its feet and whether it is in flight."""
        body, settings, health = cast(HumanBody, state.body), self._settings, self._health
        if body.motion.ndim == 2:
            self._watch = self._watch or FootingWatch(
                settings, health, state.stamp_ns, len(body.motion)
            )
            body.footing = self._watch.follow(
                state.stamp_ns, body.motion, body.noise, body.absent, body.root_relative
            )
        else:
            span, footings = np.ptp(state.stamp_ns) / 1e9, []
            blocks = np.array_split(np.arange(len(body.motion)), max(round(span / 4.0), 1))
            for rows in blocks:
                motion, absent = body.motion[rows], body.absent[rows].mean(axis=0) > 0.5
                footings.append(find_footing(motion, np.median(body.noise[rows]), absent, settings))
                if span > 1.0 and not body.root_relative.any():
                    check_posture(motion[..., :3], footings[-1].floor, health)
                    check_belt(footings[-1], settings, health)
            sizes = list(map(len, blocks))
            body.footing = Footing(
                *(np.repeat(each, sizes, axis=0) for each in zip(*footings, strict=True))
            )
        state.ground = state.ground._replace(height=body.footing.floor)
        body.load = components(state.force)[2] / state.weight
        if state.force.ndim > 1 or body.load < _FIRM_LOAD:
            state.airborne = (body.load < _FIRM_LOAD) & ~body.feet.contact.any(axis=-1)
