"""Joint centres from skin markers. All is in metres, in axes of either hand.

Hips follow Harrington et al. (2007), or without a pelvis Weinhandl and O'Connor (2010), and
shoulders Rab et al. (2002). The other joints are midway between their lateral and medial markers.
"""

from itertools import combinations

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.human.inputs.layouts import POINTS, SIDES
from centroidal_ros.human.inputs.marker_sets import Markers, axes_of, fullest_frame, is_seen, unit

_HIP_SHARE = 0.25  # of the distance between the trochanters, from their middle to a hip
_SHOULDER_DROP = 0.17  # share of the distance between the acromia
# From a lateral marker to its joint's centre, as shares of the shank's length.
_HALF_WIDTHS = {"knee": 0.14, "ankle": 0.10}
# Shares of the thigh and shank together, for a trunk without markers (de Leva 1996).
_TRUNK, _HALF_SHOULDERS = 0.61, 0.2
_ON_SHOULDERS = ("acromion", "shoulder_front", "shoulder_back")
_ON_LEGS = ("knee", "knee_lateral", "ankle", "ankle_lateral", "heel", "toe")
_MAX_CARRIERS = 7  # of a segment's markers, the most often seen, from which a gap is filled
_THINNEST = 0.01  # [m]: a flatter triangle of them leaves the turn about its base unknown
_LEFTWARD = {"left": 1.0, "right": -1.0}


class JointCentres:
    """Follows one recording, a chunk at a time."""

    def __init__(self, markers: Markers, standing: Array, up: Array | None) -> None:
        """`standing` (K, 3) is a frame of the standing trial, with NaN for what it lacks.

        A trunk without markers is taken to stand along `up` (3,), or else to continue the legs.
        """
        self.trunk_seen: bool | None = None  # settled by the first chunk that shows the hips
        self._markers, self._up = markers, up
        self._earlier = standing
        self._hand = 0.0  # until the pelvis and the legs are seen together
        self._sizes: dict[str, float] = {}

    def follow(self, positions: Array) -> Array:
        """The body's points (N, 17, 3) from the next markers (N, K, 3). NaN where not seen."""
        # To a marker that is never seen, the standing trial is the start of one long gap.
        self._tracks = np.concatenate((self._earlier[None], positions))
        self._unseen = np.full_like(self._tracks[:, 0], np.nan)
        points = self._hips()
        for side in SIDES:
            points |= self._limb(side, points, "hip", thigh="knee", shank="ankle")
        points |= self._shoulders(points)
        if self.trunk_seen is None and is_seen(points["left_hip"][1:]).any():
            shoulders = points["left_shoulder"] + points["right_shoulder"]
            self.trunk_seen = bool(is_seen(shoulders[1:]).any())
        if not self.trunk_seen:
            points |= self._upright(points)
        for side in SIDES:
            points |= self._limb(side, points, "shoulder", upper_arm="elbow", forearm="wrist")
            ends = f"{side}_heel", f"{side}_toe"
            self._carry(f"{side}_foot", *ends, joint=points[f"{side}_ankle"])
            points |= {end: self._track(end) for end in ends}
        self._carry("head")
        points["head"] = self._middle(self._cluster("head"))
        self._earlier = fullest_frame(self._tracks)
        return np.stack([points[name][1:] for name in POINTS], axis=1)

    def _hips(self) -> dict[str, Array]:
        self._carry("pelvis", "left_asis", "right_asis", "left_psis", "right_psis", "sacrum")
        left, right = self._track("left_asis"), self._track("right_asis")
        back = (self._track("left_psis") + self._track("right_psis")) / 2
        if not is_seen(back[1:]).any():
            back = self._track("sacrum")
        front = (left + right) / 2
        width, depth = self._size("pelvis", left - right), self._size("depth", front - back)
        self._pelvis = axes_of(left - right, front - back)  # left, forward, down
        self._pelvis[:, 2] *= self._handedness(front)
        hips = {}
        for side, sign in _LEFTWARD.items():
            offset = sign * (0.33 * width + 0.0073), -0.24 * depth - 0.0099, 0.30 * width + 0.0109
            hip = front + offset @ self._pelvis
            if "left_asis" not in self._markers.landmarks or not is_seen(back).any():
                ends = [self._track(f"{each}_trochanter") for each in SIDES]
                hip = (ends[0] + ends[1]) / 2 + sign * _HIP_SHARE * (ends[0] - ends[1])
            hips[f"{side}_hip"] = self._given(f"{side}_hip", hip)
        if not is_seen(front + back).any():
            across = hips["left_hip"] - hips["right_hip"]
            self._pelvis = axes_of(across, np.roll(across, 1, axis=1) * (1, -1, 1))
        return hips

    def _handedness(self, front: Array) -> float:
        """1, or -1 if the pelvis's third axis points away from the legs, as in a mirror."""
        marks = [f"{side}_{part}" for side in SIDES for part in _ON_LEGS]
        depths = [((self._track(mark) - front) * self._pelvis[:, 2]).sum(axis=1) for mark in marks]
        self._hand = self._hand or float(np.sign(np.nansum(depths)))
        return self._hand or 1.0

    def _shoulders(self, hips: dict[str, Array]) -> dict[str, Array]:
        self._carry("trunk", *(f"{side}_{mark}" for side in SIDES for mark in _ON_SHOULDERS))
        left, right = self._track("left_acromion"), self._track("right_acromion")
        down = unit(hips["left_hip"] + hips["right_hip"] - left - right)
        drop = _SHOULDER_DROP * self._size("acromia", left - right) * down
        shoulders = {}
        for side, acromion in zip(SIDES, (left, right), strict=True):
            name = f"{side}_shoulder"
            between = (self._track(f"{name}_front") + self._track(f"{name}_back")) / 2
            derived = acromion + drop if is_seen(acromion + drop).any() else between
            shoulders[name] = self._given(name, derived)
        return shoulders

    def _upright(self, legs: dict[str, Array]) -> dict[str, Array]:
        left, right, knee = legs["left_hip"], legs["right_hip"], legs["left_knee"]
        leg = self._size("thigh", left - knee) + self._size("shank", knee - legs["left_ankle"])
        along_legs = unit(left + right - legs["left_ankle"] - legs["right_ankle"])
        up = along_legs if self._up is None else self._up
        neck = (left + right) / 2 + _TRUNK * leg * up
        half = _HALF_SHOULDERS * leg * unit(np.cross(np.cross(up, left - right), up))
        return {"left_shoulder": neck + half, "right_shoulder": neck - half}

    def _limb(self, side: str, known: dict[str, Array], root: str, **ends: str) -> dict[str, Array]:
        """The joint at the end of each segment, outwards from the `root` joint."""
        points, proximal = {}, known[f"{side}_{root}"]
        for segment, joint in ends.items():
            name = f"{side}_{joint}"
            marks = [f"{name}_lateral", f"{name}_medial"]
            marks += [f"{side}_trochanter"] * (segment == "thigh")
            self._carry(f"{side}_{segment}", *marks, joint=proximal)
            lateral, medial = self._track(f"{name}_lateral"), self._track(f"{name}_medial")
            if joint in _HALF_WIDTHS:
                rough = lateral + self._inward(side, joint, lateral - proximal)
                centre = _fill_from((lateral + medial) / 2, rough, self._pelvis)
                centre = np.where(is_seen(centre)[:, None], centre, rough)
            else:
                centre = self._middle([lateral, medial])
            points[name] = proximal = self._given(name, centre)
        return points

    def _inward(self, side: str, joint: str, segment: Array) -> Array:
        """From a lateral marker to the centre: square to the bone, and as the pelvis is turned.

        `segment` runs from the proximal joint to the marker.
        """
        knee, ankle = (self._track(f"{side}_{each}_lateral") for each in _HALF_WIDTHS)
        shank = knee - ankle
        if not is_seen(shank).any():  # a thigh is about as long
            shank = segment
        half = _HALF_WIDTHS[joint] * self._size(f"{side} shank", shank)
        axes = axes_of(segment, -_LEFTWARD[side] * self._pelvis[:, 0])
        sine = half / np.maximum(np.linalg.norm(segment, axis=1, keepdims=True), half + 1e-12)
        return np.asarray(half * (np.sqrt(1 - sine**2) * axes[:, 1] - sine * axes[:, 0]))

    def _middle(self, tracks: list[Array]) -> Array:
        """The mean of the markers that are seen, without a jump when one comes or goes."""
        tracks = [track for track in tracks if is_seen(track).any()] or [self._unseen]
        middle = np.mean(tracks, axis=0)
        for track in tracks:
            middle = _fill_from(middle, track, self._pelvis)
        return np.asarray(middle)

    def _given(self, centre: str, derived: Array) -> Array:
        return self._track(centre) if is_seen(self._track(centre)).any() else derived

    def _track(self, landmark: str) -> Array:
        index = self._markers.landmarks.get(landmark)
        return self._unseen if index is None else self._tracks[:, index]

    def _cluster(self, segment: str) -> list[Array]:
        return [self._tracks[:, index] for index in self._markers.clusters.get(segment, ())]

    def _carry(self, segment: str, *landmarks: str, joint: Array | None = None) -> None:
        """Fill the gaps of a segment's markers from the others, and from its proximal `joint`."""
        tracks = [self._track(name) for name in landmarks if name in self._markers.landmarks]
        tracks += self._cluster(segment)
        tracks.sort(key=lambda track: -is_seen(track).sum())
        for track in tracks:
            if is_seen(track).all() or not is_seen(track).any():
                continue
            others = [other for other in tracks if other is not track][:_MAX_CARRIERS]
            for a, b, c in _triangles(others if joint is None else [*others, joint]):
                if (is_seen(a + b + c) & ~is_seen(track)).any():
                    track[:] = _fill_from(track, a, axes_of(b - a, c - a))

    def _size(self, name: str, span: Array) -> float:
        """A distance on the body [m]. It is measured once, so that moving skin does not vary it."""
        if name not in self._sizes and is_seen(span).any():
            self._sizes[name] = float(np.nanmedian(np.linalg.norm(span, axis=1)))
        return self._sizes.get(name, np.nan)


def _fill_from(track: Array, origin: Array, axes: Array) -> Array:
    """Fill a track's gaps from a moving frame, in which its place is interpolated across them."""
    local = np.einsum("nij,nj->ni", axes, track - origin)
    known = np.flatnonzero(is_seen(local))
    if not len(known):
        return track
    rows = np.arange(len(track))
    local = np.column_stack([np.interp(rows, known, column) for column in local[known].T])
    return np.where(is_seen(track)[:, None], track, origin + np.einsum("nij,ni->nj", axes, local))


def _triangles(tracks: list[Array]) -> list[tuple[Array, ...]]:
    """Those that define a frame, the highest over its longest side first."""
    heights = []
    for corners in combinations(tracks, 3):
        row = is_seen(corners[0] + corners[1] + corners[2]).argmax()
        a, b, c = (corner[row] for corner in corners)
        base = np.linalg.norm((b - a, c - b, a - c), axis=1).max()
        heights.append((float(np.linalg.norm(np.cross(b - a, c - a)) / max(base, 1e-12)), corners))
    usable = (pair for pair in heights if pair[0] > _THINNEST)
    return [corners for _, corners in sorted(usable, key=lambda pair: -pair[0])]
