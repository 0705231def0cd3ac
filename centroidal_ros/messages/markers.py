"""`~/markers`: a `Scene` as a MarkerArray, at a capped rate that holds up no other topic."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import ADD, DELETE, DELETE_ALL, Fields, Serialize, header
from centroidal_ros.messages.scene import Scene
from centroidal_ros.messages.topic import Content, templates
from centroidal_ros.settings import Settings

TYPE_NAME = "visualization_msgs/msg/MarkerArray"
_FIXED = 15  # numbers before a marker's points: action, pose, scale, colour
_HIDDEN = [DELETE, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]


class MarkerTopic:
    """Every array holds the same markers; one that is undefined just now is a DELETE."""

    name = "~/markers"
    type_name = TYPE_NAME

    def __init__(
        self, settings: Settings, serialize: Serialize, time_share: float, person: str = ""
    ) -> None:
        """Drawing stops after `time_share` of the input's period, to go on at the next instant.

        A `person` leads each marker's namespace, since everyone shares this topic.
        """
        self._prefix = person and f"{person}/"
        self._scene = Scene(settings)
        self._time_share = time_share
        self._period_ns = round(NS_PER_S / settings.marker_rate)
        self._lifetime_s = math.ceil(2 / settings.marker_rate)  # stale markers must not linger
        self._template = templates(TYPE_NAME, serialize, self._fields)
        self._due_ns = self._previous_ns = -math.inf
        self._drawing: Iterator[bytes | None] | None = None
        self.drawn: CentroidalState | None = None  # what the last array shows; a reader may take it

    def encode(self, state: CentroidalState, world_frame: str) -> bytes | None:
        step_ns, self._previous_ns = state.stamp_ns - self._previous_ns, state.stamp_ns
        if not 0 < step_ns <= RESTART_NS:
            step_ns, self._due_ns, self._drawing = math.inf, -math.inf, None
        if self._drawing is None:
            if not self._take_turn(state.stamp_ns):
                return None
            self._drawing = self._draw(state, world_frame)
        drawing, self._drawing = self._drawing, None
        deadline_ns = time.thread_time_ns() + self._time_share * step_ns
        while (data := next(drawing)) is None:
            if time.thread_time_ns() > deadline_ns:
                self._drawing = drawing
                break
        return data

    def _take_turn(self, stamp_ns: int) -> bool:
        late_ns = stamp_ns - self._due_ns
        if late_ns < 0:
            return False
        # Keeping to a schedule lets jittery input at about the cap through unthinned.
        start_ns = self._due_ns if late_ns < self._period_ns else stamp_ns - self._period_ns // 4
        self._due_ns = start_ns + self._period_ns
        return True

    def _draw(self, state: CentroidalState, world_frame: str) -> Iterator[bytes | None]:
        """None wherever the work can pause, and at last the message."""
        numbers: list[float] = []
        shape = []
        for part in self._scene.draw(state):
            for namespace, kind, rgba, scale, position, quat_xyzw, points, text in part:
                own = [ADD, *position, *quat_xyzw, *scale, *rgba, *points]
                numbers += own if math.isfinite(sum(own)) else _HIDDEN + [0.0] * len(points)
                shape.append((namespace, kind, text, len(points)))
            yield None
        self.drawn = state
        yield self._template(world_frame, len(numbers), tuple(shape)).write(state.stamp_ns, numbers)

    def _fields(self, content: Content) -> Fields:
        markers, ids, start = [], Counter[str](), 0
        for namespace, kind, text, count in content.shape:
            own = content.numbers[start : start + _FIXED + count]
            markers.append(
                {
                    "header": header(content.stamp_ns, content.world_frame),
                    "ns": self._prefix + namespace,
                    "id": ids[namespace],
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
            ids[namespace] += 1
            start += len(own)
        return {"markers": markers}


def clear_fields(world_frame: str) -> Fields:
    """The array that takes all markers away."""
    return {"markers": [{"header": header(0, world_frame), "action": DELETE_ALL}]}
