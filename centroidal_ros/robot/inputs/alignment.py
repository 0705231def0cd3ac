"""Turns a bag's separate streams into tracks with one row per joint stamp."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import RobotSample
from centroidal_ros.core.tracks import RobotTrack
from centroidal_ros.filters.timeline import RESTART_NS
from centroidal_ros.robot.inputs.history import StreamRules
from centroidal_ros.robot.inputs.sensors import Readings
from centroidal_ros.robot.inputs.streams import RobotStreams
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

ROWS = 2048
_LOOK_AHEAD_NS = NS_PER_S // 4  # late and slow streams have caught up by then
_NO_BASE = np.full(7, np.nan), np.full(6, np.nan)


def tracks_from_samples(
    settings: Settings, model: RobotModel, samples: Iterable[RobotSample], health: Health
) -> Iterator[RobotTrack]:
    """Merge the joints by name and interpolate the other streams to their stamps.

    Velocities that were not measured are NaN, and so is the base in rows between its samples:
    the smoother has to know what was measured.
    """
    aligner = _Aligner(settings, model, health)
    for sample in samples:
        aligner.add(sample)
        while aligner.tracks:
            yield aligner.tracks.popleft()
    aligner.drain()
    aligner.close_track()
    yield from aligner.tracks


class _Aligner:
    def __init__(self, settings: Settings, model: RobotModel, health: Health) -> None:
        max_age_ns = round(settings.max_input_age * NS_PER_S)
        rules = StreamRules(health, max_age_ns, _LOOK_AHEAD_NS, False, self._before_restart)
        self.tracks: deque[RobotTrack] = deque()
        self._settings, self._model = settings, model
        self._streams = RobotStreams(settings, model, rules)
        self._pending: deque[int] = deque()
        self._rows: list[tuple[int, Array, Array, Array, Array, Readings]] = []
        self._base_link, self._base_ns = "", -1
        self._foot_links: dict[str, str | None] = {}

    def add(self, sample: RobotSample) -> None:
        ready = self._streams.add(sample)
        pending = self._pending
        pending.extend(ready)
        while pending and pending[0] <= pending[-1] - _LOOK_AHEAD_NS:
            self._add_row(pending.popleft())

    def drain(self) -> None:
        """Give up waiting for more input."""
        if (waiting_ns := self._streams.waiting_ns) is not None:
            self._pending.append(waiting_ns)
            self._streams.waiting_ns = None
        while self._pending:
            self._add_row(self._pending.popleft())

    def close_track(self) -> None:
        if not self._rows:
            return
        *columns, readings = zip(*self._rows, strict=True)
        stamps_ns, position, velocity, pose, twist = (np.array(each) for each in columns)
        track = RobotTrack(stamps_ns, self._model.joint_names, position, velocity)
        if self._settings.base == "imu":
            track.imu_quat_xyzw, track.imu_angular_velocity = pose[:, 3:], twist[:, 3:]
            track.imu_link = self._base_link
        elif self._settings.base != "fixed":
            track.base_position, track.base_quat_xyzw = pose[:, :3], pose[:, 3:]
            track.base_twist, track.base_link = twist, self._base_link
        track.foot_links = dict(self._foot_links)
        for foot in self._foot_links:
            wrenches = [row[foot][1] if row else _NO_BASE[1] for row in readings]
            track.foot_wrenches[foot] = np.array(wrenches)
        self.tracks.append(track)
        self._rows = []

    def _before_restart(self, last_ns: int) -> None:
        newest_ns = self._streams.joints.latest_ns
        if newest_ns is not None and abs(newest_ns - last_ns) <= RESTART_NS:
            self.drain()

    def _add_row(self, stamp_ns: int) -> None:
        streams, placed = self._streams, _NO_BASE
        if (joints := streams.joints.at(stamp_ns)) is None:
            return
        if (base := streams.base) is not None and base.stamps:
            if base.link != self._base_link:
                self.close_track()
                self._base_link = base.link
            index = base.index(stamp_ns)
            if index >= 0 and base.stamps[index] != self._base_ns:
                self._base_ns, placed = base.stamps[index], base.at(stamp_ns) or _NO_BASE
        readings = streams.sensors.at(stamp_ns) or {}
        links = {foot: link for foot, (link, _) in readings.items()}
        if links and links != self._foot_links:
            self.close_track()
            self._foot_links = links
        self._rows.append((stamp_ns, joints[0], joints[1], *placed, readings))
        if len(self._rows) == ROWS:
            self.close_track()
