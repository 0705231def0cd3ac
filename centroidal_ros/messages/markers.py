"""`~/markers`: a `Scene` as a MarkerArray, at a capped rate."""

import math
from typing import Any

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import ADD, DELETE, DELETE_ALL, Fields, header
from centroidal_ros.messages.scene import Scene
from centroidal_ros.messages.topic import Content, Numbers
from centroidal_ros.settings import Settings

_FIXED = 15  # numbers before a marker's points: action, pose, scale, colour
_HIDDEN = [DELETE, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]


class MarkerStream:
    """Every array holds the same markers; one that is undefined just now is a DELETE."""

    def __init__(self, settings: Settings) -> None:
        self._scene = Scene(settings)
        self._period_ns = round(NS_PER_S / settings.marker_rate)
        self._lifetime_s = math.ceil(2 / settings.marker_rate)  # stale markers must not linger
        self._due_ns = -math.inf
        self._shape: tuple[tuple[str, int, str, int], ...] = ()

    def numbers(self, state: CentroidalState) -> Numbers | None:
        """The array's numbers, or None when it is too soon for another."""
        early_ns = self._due_ns - state.stamp_ns
        if 0 < early_ns <= 2 * self._period_ns:
            return None
        # Keeping to a schedule lets jittery input at about the cap through unthinned.
        on_schedule = -self._period_ns < early_ns <= 0
        start_ns = self._due_ns if on_schedule else state.stamp_ns - self._period_ns // 4
        self._due_ns = start_ns + self._period_ns

        glyphs = self._scene.draw(state)
        self._shape = tuple((g.namespace, g.kind, g.text, len(g.points)) for g in glyphs)
        numbers: list[float] = []
        for glyph in glyphs:
            own = [ADD, *glyph.position, *glyph.quat_xyzw, *glyph.scale, *glyph.rgba, *glyph.points]
            numbers += own if math.isfinite(sum(own)) else _HIDDEN + [0.0] * len(glyph.points)
        return numbers

    def shape(self, state: CentroidalState) -> Any:
        return self._shape

    def fields(self, content: Content) -> Fields:
        markers: list[Fields] = []
        start = 0
        for namespace, kind, text, count in content.shape:
            own = content.numbers[start : start + _FIXED + count]
            start += len(own)
            markers.append(
                {
                    "header": header(content.stamp_ns, content.world_frame),
                    "ns": namespace,
                    "id": sum(marker["ns"] == namespace for marker in markers),
                    "type": kind,
                    "action": int(own[0]),
                    "pose": make.pose(own[1:8]),
                    "scale": make.vector(own[8:11]),
                    "color": dict(zip("rgba", map(float, own[11:_FIXED]), strict=True)),
                    "lifetime": {"sec": self._lifetime_s},
                    "points": [make.vector(own[at : at + 3]) for at in range(_FIXED, len(own), 3)],
                    "text": text,
                }
            )
        return {"markers": markers}


def clear_fields(world_frame: str) -> Fields:
    """The array that takes all markers away."""
    return {"markers": [{"header": header(0, world_frame), "action": DELETE_ALL}]}
