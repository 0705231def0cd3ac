"""What the markers show. Sizes are those for an adult, scaled to the body."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.contacts.distribution import site_forces
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.ellipsoid import PrincipalAxes, semi_axes
from centroidal_ros.core.pendulum import capture_step, predicted_com_path
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.messages.fields import (
    ARROW,
    CYLINDER,
    LINE_LIST,
    LINE_STRIP,
    SPHERE,
    SPHERE_LIST,
    TEXT,
)
from centroidal_ros.settings import Settings

Floats = Sequence[float]

WHITE, GREY = (0.95, 0.95, 0.95), (0.62, 0.66, 0.72)
YELLOW, CYAN, MAGENTA = (1.0, 0.85, 0.2), (0.2, 0.85, 1.0), (1.0, 0.4, 0.85)
ORANGE, BLUE, VIOLET = (1.0, 0.55, 0.15), (0.35, 0.55, 1.0), (0.72, 0.55, 1.0)
GREEN = (0.3, 0.9, 0.55)

ADULT_GYRATION = 0.42  # [m], the RMS distance of a standing adult's mass from the CoM
SAFE_MARGIN = 0.04  # [m]; green from here, amber at half of it, red at the edge and outside
FORCE_LENGTH = 0.6  # [m] per body weight
MOMENTUM_LENGTH = 8.0  # [m] per m²/s of H_G / m
LONGEST_ARROW = 1.5  # [m]
HORIZON, HORIZON_STEPS = 0.4, 8  # [s] of the predicted path
TRAIL_POINTS = 24
_PATCH_CORNERS = 12  # of the support, beyond those of the soles
_NOWHERE = (math.nan,) * 3

_ZMP, _COP, _COP_ESTIMATE = "ZMP\n(estimated)", "CoP\n(measured)", "CoP\n(estimated)"
_ACROSS = np.array((1.0, 1.0, 0.0)) / math.sqrt(2)  # to the right, in the shipped RViz views
# The columns of labels to the left and right of the body, each from the ground up.
_COLUMNS = {
    -1: {_ZMP: ORANGE, "CMP": MAGENTA, "force": ORANGE, "CoM": YELLOW, "inertia": BLUE},
    1: {
        "XCoM": CYAN, _COP: WHITE, _COP_ESTIMATE: WHITE, "predicted": CYAN, "push": WHITE,
        "H_G": VIOLET,
    },
}  # fmt: skip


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
        self._size = 0.0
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
            self._line("com_projection", LINE_LIST, (*YELLOW, 0.5), 0.004, com + below),
            self._line("cmp_zmp", LINE_LIST, (*MAGENTA, 1.0), 0.012, cmp + zmp),
        )
        yield self._ellipsoid(state)
        yield self._arrows(state, com, zmp)
        if (bones := state.body.bones).size:
            yield [self._line("skeleton", LINE_LIST, (*WHITE, 1.0), 0.016, _flat(bones))]
        if state.support.names:
            yield [self._sole(corners) for corners in state.support.points.tolist()]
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
        path = _flat(predicted_com_path(state, HORIZON, HORIZON_STEPS))
        end = path[-3:] if math.dist(com, path[-3:]) > 0.08 * self._size else _NOWHERE
        self._anchors["predicted"] = end
        return [self._line("prediction", LINE_STRIP, (*CYAN, 0.8), 0.008, path)]

    def _sole(self, corners: Sequence[Floats]) -> Glyph:
        outline = [n for corner in (*corners, corners[0]) for n in corner]
        return self._line("soles", LINE_STRIP, (*GREY, 1.0), 0.006, outline)

    def _ellipsoid(self, state: CentroidalState) -> list[Glyph]:
        moments, axes = self._axes.follow(state.inertia)
        radii = semi_axes(moments, state.mass, self._settings.ellipsoid_scaling)
        com = state.com.tolist()
        reach = max((axes * radii).T.tolist(), key=lambda axis: abs(axis[2]))
        top = [c + math.copysign(1.0, reach[2]) * r for c, r in zip(com, reach, strict=True)]
        diameters = (2 * radii).tolist()
        self._anchors["inertia"] = top
        return [Glyph("ellipsoid", SPHERE, (*BLUE, 0.22), diameters, com, _quat_xyzw(axes))]

    def _support(self, state: CentroidalState, points: Sequence[Floats]) -> Iterator[Glyph]:
        feet = state.support
        margins = state.margins.tolist()
        floor = state.ground.height + 0.002  # clear of RViz's grid
        ring = [n for x, y in feet.polygon for n in (x, y, floor)] or list(_NOWHERE)
        ring = ring[: 3 * (most := feet.active.size + _PATCH_CORNERS)]
        ring += ring[:3] * (most + 1 - len(ring) // 3)
        known = next((margin for margin in margins if not math.isnan(margin)), math.nan)
        yield self._line("support", LINE_STRIP, (*self._warning_colour(known), 1.0), 0.012, ring)
        for point, margin in zip(points, margins, strict=True):
            yield self._disc("margins", (*self._warning_colour(margin), 1.0), 0.11, point)
        step = [*capture_step(state).tolist(), floor]
        yield self._disc("capture_step", (*CYAN, 0.3), 0.16, step)

    def _patches(self, state: CentroidalState) -> list[Glyph]:
        """A ball on each other site that bears, and a line along its force. The rest are idle."""
        patches = state.support.patches
        count, balls, lines = len(patches.sites), list(_NOWHERE), list(_NOWHERE) * 2
        if patches.any and (bearing := patches.bearing).any():
            forces = np.nan_to_num(site_forces(state)[bearing]) / state.weight
            points = patches.corners[bearing].mean(axis=1)
            tips = points + FORCE_LENGTH * self._size * forces
            balls, lines = _flat(points), _flat(np.hstack((points, tips)))
        balls += balls[:3] * (count - len(balls) // 3)
        lines += lines[:3] * (2 * count - len(lines) // 3)
        return [
            self._line("other_contacts", SPHERE_LIST, (*GREEN, 1.0), 0.08, balls),
            self._line("other_contacts", LINE_LIST, (*GREEN, 1.0), 0.016, lines),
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
            strip = [n for point in padded for n in point]
            yield self._line("trails", LINE_STRIP, (*rgb, 0.45), 0.006, strip)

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
        return Glyph(namespace, CYLINDER, rgba, (across, across, 0.002), at)

    def _line(self, namespace: str, kind: int, rgba: Floats, width: float, points: Floats) -> Glyph:
        return Glyph(namespace, kind, rgba, (width * self._size,) * 3, points=points)

    def _arrow(
        self, namespace: str, rgb: Floats, tail: Floats, vector: Array, gain: float
    ) -> Glyph:
        size, parts = self._size, vector.tolist()
        length = gain * math.hypot(*parts)
        # An arrow shorter than its head shows nothing but the direction of the noise.
        gain *= min(1.0, LONGEST_ARROW * size / length) if length > 0.06 * size else math.nan
        tip = [start + gain * part for start, part in zip(tail, parts, strict=True)]
        scale = 0.016 * size, 0.04 * size, 0.05 * size
        return Glyph(namespace, ARROW, (*rgb, 1.0), scale, points=[*tail, *tip])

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
                yield Glyph("labels", TEXT, (*rgb, 1.0), (height,) * 3, shown, text=text)
                yield self._line("labels", LINE_LIST, (*rgb, 0.6), 0.003, [*anchor, x, y, z])


def _flat(points: Array) -> list[float]:
    return list(points.ravel().tolist())


def _quat_xyzw(rotation: Array) -> list[float]:
    """Shepperd's method. scipy's would add its import to the node's start-up."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    candidates = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    best = candidates[max(range(4), key=lambda index: candidates[index][index])]
    norm = math.hypot(*best)
    return [part / norm for part in best]
