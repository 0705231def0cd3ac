"""`~/markers`: what RViz draws, at a capped rate that holds up no other topic.

Sizes are in metres for an adult, and are scaled to the body.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from centroidal_ros.contacts.distribution import distribute_wrench
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.ellipsoid import PrincipalAxes, semi_axes
from centroidal_ros.core.pendulum import capture_step, predicted_com_path
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages import fields as make
from centroidal_ros.messages.fields import LINE_LIST, LINE_STRIP, SPHERE, Fields, Serialize
from centroidal_ros.messages.wire import Content, templates
from centroidal_ros.settings import Settings

TYPE_NAME = "visualization_msgs/msg/MarkerArray"
Floats = Sequence[float]

WHITE, GREY = (0.95, 0.95, 0.95), (0.62, 0.66, 0.72)
YELLOW, CYAN, MAGENTA = (1.0, 0.85, 0.2), (0.2, 0.85, 1.0), (1.0, 0.4, 0.85)
ORANGE, BLUE, VIOLET = (1.0, 0.55, 0.15), (0.35, 0.55, 1.0), (0.72, 0.55, 1.0)
GREEN = (0.3, 0.9, 0.55)

ADULT_GYRATION = 0.42  # [m], the RMS distance of a standing adult's mass from the CoM
SAFE_MARGIN = 0.04  # [m]; green from here, amber at half of it, red at the edge and outside
FORCE_LENGTH = 0.6  # [m] per body weight
MOMENTUM_LENGTH = 8.0  # [m] per m²/s of H_G / m
LONGEST_ARROW = 1.5  # [m], so that an impact stays in view
HORIZON, HORIZON_STEPS = 0.4, 8  # [s] of the predicted path, and its points
TRAIL_POINTS = 24
_PATCH_CORNERS = 12  # of the support, beyond those of the soles
_NOWHERE = (math.nan,) * 3
# A marker's numbers before its points are its action, pose, scale and colour.
_HIDDEN = [make.DELETE, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0]

_ZMP, _COP, _COP_ESTIMATE = "ZMP\n(estimated)", "CoP\n(measured)", "CoP\n(estimated)"
_ACROSS = np.array((1.0, 1.0, 0.0)) / math.sqrt(2)  # to the right, in the shipped RViz views
# The columns of labels to the left and right of the body, each from the ground up.
_COLUMNS = {
    -1: {_ZMP: ORANGE, "CMP": MAGENTA, "force": ORANGE, "CoM": YELLOW, "inertia": BLUE},
    1: {"XCoM": CYAN, _COP: WHITE, _COP_ESTIMATE: WHITE, "predicted": CYAN, "push": WHITE}
    | {"H_G": VIOLET},
}


class Glyph(NamedTuple):
    """One marker, in the world frame. It is hidden while any of its numbers is NaN."""

    namespace: str
    kind: int
    rgba: Floats
    scale: Floats
    position: Floats = (0.0, 0.0, 0.0)
    quat_xyzw: Floats = (0.0, 0.0, 0.0, 1.0)
    points: Floats = ()  # x, y, z, x, y, z, ...
    text: str = ""


class Scene:
    """Draws the same glyphs, each with the same number of points, for every state of a body."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._axes = PrincipalAxes()
        self._trail: deque[tuple[int, Floats, Floats]] = deque(maxlen=TRAIL_POINTS - 1)
        self._size = 0.0  # of the body, relative to an adult
        self._half_width = 0.0  # [m] of the body, across the shipped view
        self._anchors: dict[str, Floats] = {}  # what each label of this drawing points at

    def draw(self, state: CentroidalState) -> Iterator[Sequence[Glyph]]:
        """The glyphs in parts, each of which is only a little work."""
        if not self._size:
            gyration = math.sqrt(abs(np.trace(state.inertia)) / (2 * state.mass))
            self._size = max(gyration / ADULT_GYRATION, 0.1)
        com, floor = state.com.tolist(), state.ground.height
        xcom, cmp, zmp = ([*point.tolist(), floor] for point in (state.xcom, state.cmp, state.zmp))
        below = [*com[:2], floor]
        # The ground points often coincide, so each is narrower and taller than the last.
        self._anchors = {"CoM": com, "XCoM": xcom, "CMP": cmp, _ZMP: zmp}
        yield (
            self._ball("com", YELLOW, 0.07, 0.07, com),
            self._ball("xcom", CYAN, 0.075, 0.04, xcom),
            self._ball("zmp", ORANGE, 0.055, 0.065, zmp),
            self._ball("cmp", MAGENTA, 0.035, 0.09, cmp),
            self._line("com_projection", LINE_LIST, YELLOW, 0.004, com + below, alpha=0.5),
            self._line("cmp_zmp", LINE_LIST, MAGENTA, 0.012, cmp + zmp),
        )
        yield self._ellipsoid(state, com)
        yield self._arrows(state, com, zmp)
        if (bones := state.body.bones).size:
            yield [self._line("skeleton", LINE_LIST, WHITE, 0.016, bones.ravel().tolist())]
        if state.support.names:
            rings = ([*corners, corners[0]] for corners in state.support.points.tolist())
            yield [self._line("soles", LINE_STRIP, GREY, 0.006, _flat(ring)) for ring in rings]
            yield list(self._support(state, (xcom, zmp, below)))
            yield self._patches(state)
        yield list(self._trails(state.stamp_ns, com, xcom))
        yield self._prediction(state, com)
        yield list(self._labels(com, bones))

    def _arrows(self, state: CentroidalState, com: Floats, zmp: Floats) -> list[Glyph]:
        per_newton = FORCE_LENGTH * self._size / state.weight
        per_momentum = MOMENTUM_LENGTH / (state.mass * math.sqrt(self._size))
        tail = com if math.isnan(zmp[0]) else zmp  # a drone has no ZMP
        force = self._arrow("force", ORANGE, tail, state.force, per_newton)
        turning = self._arrow("angular_momentum", VIOLET, com, state.angular_momentum, per_momentum)
        glyphs = [force, turning]
        self._anchors |= {"force": force.points[3:], "H_G": turning.points[3:]}
        if state.pressure is not None:
            cop = [*state.cop_estimate.tolist(), state.ground.height]
            glyphs.append(self._ball("cop", WHITE, 0.02, 0.115, cop))
            self._anchors[_COP_ESTIMATE] = cop
        if self._settings.has_foot_sensors or state.measured is not None:
            cop = [*state.cop.tolist(), state.ground.height]
            push = self._arrow("push", WHITE, com, state.external_wrench[:3], per_newton)
            glyphs += self._ball("cop", WHITE, 0.02, 0.115, cop), push
            self._anchors |= {_COP: cop, "push": push.points[3:]}
        return glyphs

    def _prediction(self, state: CentroidalState, com: Floats) -> list[Glyph]:
        path = predicted_com_path(state, HORIZON, HORIZON_STEPS).ravel().tolist()
        end = path[-3:] if math.dist(com, path[-3:]) > 0.08 * self._size else _NOWHERE
        self._anchors["predicted"] = end
        return [self._line("prediction", LINE_STRIP, CYAN, 0.008, path, alpha=0.8)]

    def _ellipsoid(self, state: CentroidalState, com: Floats) -> list[Glyph]:
        moments, axes = self._axes.follow(state.inertia)
        radii = semi_axes(moments, state.mass, self._settings.ellipsoid_scaling)
        reach = max((axes * radii).T.tolist(), key=lambda axis: abs(axis[2]))
        top = [c + math.copysign(1.0, reach[2]) * r for c, r in zip(com, reach, strict=True)]
        turn = Rotation.from_matrix(axes.copy()).as_quat().tolist()  # SciPy needs it writable
        self._anchors["inertia"] = top
        return [Glyph("ellipsoid", SPHERE, (*BLUE, 0.22), (2 * radii).tolist(), com, turn)]

    def _support(self, state: CentroidalState, points: Sequence[Floats]) -> Iterator[Glyph]:
        feet, margins = state.support, state.margins.tolist()
        floor = state.ground.height + 0.002  # clear of RViz's grid
        most = feet.active.size + _PATCH_CORNERS
        ring = _padded([(x, y, floor) for x, y in feet.polygon[:most]], most + 1)
        known = next((margin for margin in margins if not math.isnan(margin)), math.nan)
        yield self._line("support", LINE_STRIP, self._warning_colour(known), 0.012, ring)
        for point, margin in zip(points, margins, strict=True):
            yield self._disc("margins", (*self._warning_colour(margin), 1.0), 0.11, point)
        step = [*capture_step(state).tolist(), floor]
        yield self._disc("capture_step", (*CYAN, 0.3), 0.16, step)

    def _patches(self, state: CentroidalState) -> list[Glyph]:
        """A ball on each hand, knee or seat that bears load, and a line along its force."""
        patches, balls, lines = state.support.patches, [], []
        if patches.any and (bearing := patches.bearing).any():
            forces = np.nan_to_num(distribute_wrench(state).site_forces[bearing]) / state.weight
            points = patches.corners[bearing].mean(axis=1)
            tips = points + FORCE_LENGTH * self._size * forces
            balls, lines = points.tolist(), np.hstack((points, tips)).reshape(-1, 3).tolist()
        count = max(len(patches.sites), 1)
        return [
            self._line("other_contacts", make.SPHERE_LIST, GREEN, 0.08, _padded(balls, count)),
            self._line("other_contacts", LINE_LIST, GREEN, 0.016, _padded(lines, 2 * count)),
        ]

    def _trails(self, stamp_ns: int, com: Floats, xcom: Floats) -> Iterator[Glyph]:
        duration_ns = self._settings.trail_duration * NS_PER_S
        if not duration_ns:
            return
        trail, spacing_ns = self._trail, duration_ns / TRAIL_POINTS
        if trail and not 0 <= stamp_ns - trail[-1][0] <= spacing_ns + RESTART_NS:
            trail.clear()
        if not trail or stamp_ns - trail[-1][0] >= spacing_ns:
            trail.append((stamp_ns, com, xcom))
        recent = [entry for entry in trail if stamp_ns - entry[0] <= duration_ns]
        for rgb, points in (
            (YELLOW, [entry[1] for entry in recent] + [com]),
            (CYAN, [entry[2] for entry in recent if not math.isnan(entry[2][0])] + [xcom]),
        ):
            padded = points[:1] * (TRAIL_POINTS - len(points)) + points
            yield self._line("trails", LINE_STRIP, rgb, 0.006, _flat(padded), alpha=0.45)

    def _warning_colour(self, margin: float) -> Floats:
        if math.isnan(margin):
            return _NOWHERE
        safety = min(max(margin / (SAFE_MARGIN * self._size), 0.0), 1.0)
        return min(1.0, 1.8 - 1.6 * safety), min(0.85, 0.15 + 1.4 * safety), 0.2

    def _ball(self, namespace: str, rgb: Floats, width: float, height: float, at: Floats) -> Glyph:
        across = width * self._size
        return Glyph(namespace, SPHERE, (*rgb, 1.0), (across, across, height * self._size), at)

    def _disc(self, namespace: str, rgba: Floats, diameter: float, at: Floats) -> Glyph:
        across = diameter * self._size
        return Glyph(namespace, make.CYLINDER, rgba, (across, across, 0.002), at)

    def _line(
        self, name: str, kind: int, rgb: Floats, width: float, points: Floats, alpha: float = 1.0
    ) -> Glyph:
        return Glyph(name, kind, (*rgb, alpha), (width * self._size,) * 3, points=points)

    def _arrow(self, name: str, rgb: Floats, tail: Floats, vector: Array, gain: float) -> Glyph:
        size, parts = self._size, vector.tolist()
        length = gain * math.hypot(*parts)
        # An arrow shorter than its head shows nothing but the direction of the noise.
        gain *= min(1.0, LONGEST_ARROW * size / length) if length > 0.06 * size else math.nan
        tip = [start + gain * part for start, part in zip(tail, parts, strict=True)]
        scale = 0.016 * size, 0.04 * size, 0.05 * size
        return Glyph(name, make.ARROW, (*rgb, 1.0), scale, points=[*tail, *tip])

    def _labels(self, com: Floats, bones: Array) -> Iterator[Glyph]:
        """Clear of the body, each just above what it names unless the one below is in the way."""
        height = 0.09 * self._size
        # It shrinks slowly, or the labels would swing with the limbs.
        widest = float(np.abs((bones - com) @ _ACROSS).max(initial=0.0))
        self._half_width = max(widest, 0.995 * self._half_width)
        for side, column in _COLUMNS.items():
            x, y, _ = (com + side * (self._half_width + 4 * height) * _ACROSS).tolist()
            free = -math.inf
            for text in filter(self._anchors.__contains__, column):
                anchor, rgb, tall = self._anchors[text], column[text], 1 + text.count("\n")
                z = max(anchor[2] + height, free)  # NaN for a label that is hidden
                free = max(free, z + height * (1.3 * tall + 0.6))
                at = x, y, z + height * (0.05 + 0.65 * tall)
                shown = at if math.isfinite(sum(anchor)) else _NOWHERE
                yield Glyph("labels", make.TEXT, (*rgb, 1.0), (height,) * 3, shown, text=text)
                yield self._line("labels", LINE_LIST, rgb, 0.003, [*anchor, x, y, z], alpha=0.6)


def _flat(points: Sequence[Floats]) -> list[float]:
    return [number for point in points for number in point]


def _padded(points: list[Floats], count: int) -> list[float]:
    """Flat, and filled up to `count` points with the first. NaN if there is none."""
    return _flat(points + (points[:1] or [_NOWHERE]) * (count - len(points)))


class MarkerTopic:
    """Every array holds the same markers; one that is undefined just now is a DELETE."""

    name, type_name = "~/markers", TYPE_NAME

    def __init__(
        self, settings: Settings, serialize: Serialize, time_share: float, person: str = ""
    ) -> None:
        """Drawing stops after `time_share` of the input's period, to go on at the next instant.

        A `person` leads each marker's namespace, since everyone shares this topic.
        """
        self._prefix = person and f"{person}/"
        self._scene, self._time_share = Scene(settings), time_share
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
        """Whether an array is due at this stamp."""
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
                own = [make.ADD, *position, *quat_xyzw, *scale, *rgba, *points]
                numbers += own if math.isfinite(sum(own)) else _HIDDEN + [0.0] * len(points)
                shape.append((namespace, kind, text, len(points)))
            yield None
        self.drawn = state
        yield self._template(world_frame, len(numbers), tuple(shape))(state.stamp_ns, numbers)

    def _fields(self, content: Content) -> Fields:
        markers, ids, start = [], Counter[str](), 0
        for namespace, kind, text, count in content.shape:
            own = content.numbers[start : start + len(_HIDDEN) + count]
            marker = content.stamped(
                ns=self._prefix + namespace,
                id=ids[namespace],
                type=kind,
                action=int(own[0]),
                pose=make.pose(own[1:8]),
                scale=make.vector(own[8:11]),
                color=dict(zip("rgba", map(float, own[11:15]), strict=True)),
                lifetime={"sec": self._lifetime_s},
                points=[make.vector(own[at : at + 3]) for at in range(15, len(own), 3)],
                text=text,
            )
            markers.append(marker)
            ids[namespace] += 1
            start += len(own)
        return {"markers": markers}
