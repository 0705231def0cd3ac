"""What the user should know about the surface under the feet."""

import math

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.health import Health
from centroidal_ros.settings import Settings

_SUNK = 0.1  # [m] under a floor that was set
_WORTH_A_NOTE = 0.025  # [m] between the surface and z = 0
_LASTING_NS = {"belt": NS_PER_S, "sunk": NS_PER_S // 2, "raised": NS_PER_S // 2}


class FloorChecks:
    """`key` names the warning about the floor, and `source` what gives the body's height."""

    def __init__(self, settings: Settings, health: Health, key: str, source: str) -> None:
        self._settings, self._health, self._key, self._source = settings, health, key, source
        self._told = settings.ground_from_feet
        self._since_ns: dict[str, float] = {}

    def height(
        self, stamp_ns: float, gap: float, ground: float, touches: bool, carried: bool
    ) -> None:
        """From the body's least height over its surface [m], and z of the ground [m]."""
        health = self._health
        advice = f"Check {self._source}"
        if self._settings.ground_height is not None:
            advice += " and ground_height, or leave that unset"
        if self._lasts("sunk", gap < -_SUNK, stamp_ns):
            health.warn(self._key, f"The body reaches {-gap:.2f} m below the floor. {advice}.")
        elif carried and gap > _SUNK / 2:
            text = f"The feet hang {gap:.2f} m above the floor: the body is carried, or its height"
            health.warn(self._key, f"{text} drifts. {advice}.")
        else:
            health.clear(self._key)
        raised = abs(ground - self._settings.floor) > _WORTH_A_NOTE
        if raised or self._told:
            health.figures["ground height [m]"] = ground
        if self._lasts("raised", raised and touches, stamp_ns) and not self._told:
            self._told = True
            health.inform(
                f"The feet stand at z = {ground:.2f} m, so the surface is learnt from them. "
                "For a level floor, set ground_height."
            )

    def drift(self, drift: float, limit: float) -> None:
        """From how far [m] the planted feet have risen."""
        if abs(drift) < limit:
            return self._health.clear("drift")
        self._health.warn(
            "drift",
            f"The planted feet have {'risen' if drift > 0 else 'sunk'} {abs(drift):.2f} m: the "
            f"height drifts, and the ground follows it. Check {self._source}.",
        )

    def belt(self, stamp_ns: float, velocity: complex) -> None:
        """From the velocity [m/s], x + 1j y, at which the ground is seen to move."""
        if not self._lasts("belt", velocity != complex(*self._settings.ground_velocity), stamp_ns):
            return self._health.clear("feet slide")
        self._health.warn(
            "feet slide",
            f"The standing foot moves at [{velocity.real:.2f}, {velocity.imag:.2f}] m/s. "
            "That is taken for a treadmill's belt. Set ground_velocity if you know it better.",
        )

    def _lasts(self, sign: str, holds: bool, stamp_ns: float) -> bool:
        since_ns = min(self._since_ns.get(sign, math.inf), stamp_ns) if holds else math.inf
        self._since_ns[sign] = since_ns
        return stamp_ns - since_ns >= _LASTING_NS[sign]
