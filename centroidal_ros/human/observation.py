"""From a tracker's keypoints to the body's points in the world, and whether they make sense."""

import math
from collections.abc import Set

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.poses import as_matrix, make_pose
from centroidal_ros.human.inputs.clusters import HUGE, is_measured
from centroidal_ros.human.inputs.layouts import ESSENTIAL, POINTS, SIDES, Layout
from centroidal_ros.human.model.proportions import ANKLES, KNEES, SHOULDERS, out_of_reach, stature
from centroidal_ros.settings import Settings

STATURES = (0.7, 2.8)  # [m], from a toddler to the tallest, with room for noise


class Observer:
    """Picks the points out of the keypoints. `carriers` are further keypoints to follow."""

    def __init__(
        self, settings: Settings, layout: Layout, carriers: tuple[int, ...], massless: Set[str]
    ) -> None:
        self._massless = massless
        self._stumps = [n for n, s in enumerate(SIDES) if massless >= {f"{s}_shank", f"{s}_foot"}]
        sources = [layout.sources.get(point, ()) for point in POINTS] + [(c,) for c in carriers]
        self.keypoint_count = len(layout.names)
        self.point_count = len(sources)
        self._means = np.zeros((self.point_count, self.keypoint_count))
        for row, indices in enumerate(sources):
            np.add.at(self._means[row], list(indices), 1 / max(len(indices), 1))
        self._lacking = np.where(self._means.any(axis=1, keepdims=True), 0.0, np.nan)
        self._scale = settings.scale
        camera = settings.camera_pose
        self._camera = None if camera is None else as_matrix(make_pose(camera[:3], camera[3:]))

    def pick(self, keypoints: Array) -> Array:
        """Points (N, P, 3) in the tracker's frame and unit, NaN where they were not seen."""
        if len(keypoints) == 1:
            values = keypoints.ravel().tolist()
            if all(values) and math.hypot(*values) < HUGE:  # the usual live frame
                return self._means @ keypoints + self._lacking
        seen = is_measured(keypoints)
        points = self._means @ np.where(seen, keypoints, 0.0)
        points = np.where(self._means @ seen > 0.999, points, np.nan)
        for hip in self._stumps:  # an amputated shank is folded up, where it touches nothing
            knee, ankle = points[:, KNEES.start + hip], points[:, ANKLES.start + hip]
            beside = points[:, hip] + points[:, KNEES.stop - 1 - hip] - points[:, 1 - hip]
            np.copyto(
                knee, beside, where=np.isnan(knee) & (f"{SIDES[hip]}_thigh" in self._massless)
            )
            np.copyto(ankle, points[:, hip], where=np.isnan(ankle))
        return points

    def to_world(self, points: Array, frame_to_world: Array | None) -> Array:
        """The picked points in metres, in the world frame."""
        pose = self._camera if frame_to_world is None else frame_to_world
        points = points * self._scale
        if pose is None:
            return points
        pose = np.where((np.abs(pose) < HUGE).all(axis=(-1, -2), keepdims=True), pose, np.nan)
        return points @ pose[..., :3, :3].swapaxes(-1, -2) + pose[..., None, :3, 3]

    def fits(self, shape: tuple[int, ...], health: Health, count: int = 1) -> bool:
        """Whether keypoints of this shape match the layout. If not, `count` frames are dropped."""
        if shape == (self.keypoint_count, 3):
            return True
        text = f"A skeleton has {shape[0]} keypoints, but the layout has {self.keypoint_count}."
        health.drop("wrong keypoint count", f"{text} Check skeleton.layout.", count)
        return False

    def can_start(self, picked: Array, points: Array, health: Health) -> bool:
        """Whether a frame (P, 3) shows all of a person, in metres. If not, it is dropped."""
        missing = np.isnan(points[: len(ESSENTIAL)].sum(axis=1))
        height = self._scale * float(stature(picked))
        if missing.any():
            names = ", ".join(np.compress(missing, ESSENTIAL))
            health.drop("keypoint missing", f"No output while the tracker does not see {names}.")
        elif not STATURES[0] <= height <= STATURES[1] or self._is_image(picked, height):
            health.drop("wrong scale", self._explain_size(picked, height))
        elif (torn := out_of_reach(points)[: len(ESSENTIAL)]).any():
            health.drop(
                "outlier keypoint", f"{ESSENTIAL[torn.argmax()]} is beyond its bone's reach."
            )
        else:
            return True
        return False

    def _explain_size(self, picked: Array, height: float) -> str:
        if self._is_image(picked, height):
            return (
                "The keypoints look like normalised image points. Send 3D positions in metres: "
                "skeleton.scale can convert a unit, but cannot recover depth."
            )
        thigh = self._scale * np.linalg.norm(picked[4] - picked[0])
        units = (1.0, 0.001, 0.01, 0.0254, 0.3048, 1000.0)
        fitting = [unit for unit in units if 1.2 < stature(picked) * unit < 2.2]
        return (
            f"Hip to knee measures {thigh:.3g} m and the body {height:.3g} m, which is not a "
            f"person. skeleton.scale, in metres per input unit, is {self._scale:g}; "
            + (f"try {fitting[0]}." if fitting else "check it, and the keypoints' order.")
        )

    def _is_image(self, picked: Array, height: float) -> bool:
        """A body that lies in the unit square, with its feet towards +y, and is short."""
        inside = (np.abs(picked[:6, :2] - 0.5) < 0.6).all()
        down = (picked[ANKLES] - picked[SHOULDERS]).mean(axis=0)
        return bool(inside and down[1] > 0.5 * np.linalg.norm(down) and height < 1.3 * self._scale)
