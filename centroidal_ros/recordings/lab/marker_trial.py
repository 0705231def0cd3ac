"""A recording of skin markers, as the keypoints that the estimators take."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from centroidal_ros.core.arrays import Array, Stamps
from centroidal_ros.core.health import Health
from centroidal_ros.human.data_files import squeeze
from centroidal_ros.human.inputs.clusters import is_seen, without_lost
from centroidal_ros.human.inputs.joint_centres import JointCentres
from centroidal_ros.human.inputs.layouts import ESSENTIAL, HEAD_CENTRE, POINTS, spellings
from centroidal_ros.human.inputs.marker_sets import Markers
from centroidal_ros.settings import Settings

_MOVED = 0.015  # [m] by which skin changes the distances on a segment, at most


class MarkerTrial:
    def __init__(
        self, markers: Markers, names: Sequence[str], pose: Array, given: Settings, health: Health
    ) -> None:
        """`names` are the trial's, then those of the standing trial, whose `pose` is (S, 3) [m]."""
        self._markers, self._scale, self._health = markers, given.scale, health
        self.trunk_seen = True  # as far as `follow` has come
        self._count = len(names) - len(pose)
        stood = dict(zip(map(squeeze, names[self._count :]), pose, strict=True))
        self._standing = np.array([stood.get(squeeze(name), (np.nan,) * 3) for name in names])
        points = [point for point in POINTS if point in ESSENTIAL or markers.has(point)]
        self._rows = [POINTS.index(point) for point in points]
        self.keypoints = [HEAD_CENTRE if point == "head" else point for point in points]
        # A payload or a site may be at a marker. One that is named as a joint stands for it.
        self._carriers: list[int] = []
        places = {squeeze(name): place for place, name in enumerate(names[: self._count])}
        wanted = [each.at for group in (given.payloads, given.sites) for each in group.values()]
        for at in dict.fromkeys(map(squeeze, wanted)):
            joints = [p for p in points if p != "head" and at in spellings(*p.split("_"))]
            if joints and at in places:
                self.keypoints[points.index(joints[0])] = names[places[at]]
            elif at in places:
                self.keypoints.append(names[places[at]])
                self._carriers.append(places[at])

    def follow(
        self, chunks: Iterator[tuple[Stamps, Array]], up: Array | None
    ) -> Iterator[tuple[Stamps, Array]]:
        """Positions of `keypoints`, from those of the trial's markers."""
        centres = JointCentres(self._markers, self._standing, up)
        for number, (stamps_ns, stored) in enumerate(chunks):
            positions = np.full((len(stored), *self._standing.shape), np.nan)
            positions[:, : self._count] = without_lost(stored * self._scale)
            if not number:
                self._check_standing(positions)
            points = centres.follow(positions)[:, self._rows]
            self.trunk_seen = centres.trunk_seen is not False
            if not self.trunk_seen:
                self._health.warn(
                    "trunk not seen",
                    "The shoulders have no markers, so the trunk is taken to stand upright on the "
                    "hips. Any lean is missed, and so is the upper body's own angular momentum.",
                )
            yield stamps_ns, np.hstack((points, positions[:, self._carriers])) / self._scale

    def _check_standing(self, positions: Array) -> None:
        """The markers of a segment keep their distances, if both trials are of one session."""
        changes = []
        for members in self._markers.clusters.values():
            for a, b in itertools.combinations(members, 2):
                span, stood = (
                    positions[:, a] - positions[:, b],
                    self._standing[a] - self._standing[b],
                )
                if is_seen(span).any() and is_seen(stood):
                    length = np.nanmedian(np.linalg.norm(span, axis=1))
                    changes.append(abs(length - np.linalg.norm(stood)))
        if changes and (change := np.quantile(changes, 0.75)) > _MOVED:
            self._health.warn(
                "other standing trial",
                f"Distances between markers differ from the standing trial's by {1000 * change:.0f}"
                " mm. If it is of another person or session, the joint centres are wrong.",
            )
