"""All of a robot's input streams, and the instants at which they are ready to be read."""

from collections import deque
from collections.abc import Callable

import numpy as np

from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.core.samples import FootWrenchSample, JointSample, RobotSample
from centroidal_ros.robot.base import BaseEstimator, FixedBase
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.joints import JointMerger
from centroidal_ros.robot.inputs.sensors import FootSensors
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.odometry.legged_base import LeggedBase
from centroidal_ros.robot.odometry.measured_base import MeasuredBase
from centroidal_ros.settings import Settings

BASES: dict[str, Callable[[Settings, RobotModel, StreamRules], BaseEstimator]] = {
    "odometry": MeasuredBase, "tf": MeasuredBase, "imu": LeggedBase, "fixed": FixedBase
}  # fmt: skip
REVIEW_NS = NS_PER_S // 5  # the span of the checks that compare signals with each other


class RobotStreams:
    """Every new joint stamp is an instant.

    It is ready at once, unless a stream that has been sharing the joints' stamps has yet to send
    this one. Then it waits for that message, or for the next instant. So the result does not
    depend on the order in which the messages of one instant arrive.
    """

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        self.joints = JointMerger(model, rules)
        self.base = BASES[settings.base](settings, model, rules)
        self.sensors = FootSensors(settings, model, rules)
        self._weight = model.mass * settings.gravity
        self._waiting_ns: int | None = None
        self._earlier_ns: tuple[int, ...] = ()
        self.reviewed_ns = 0
        self._leads_ns: deque[int] = deque(maxlen=2)  # of the base over the joints, when reviewed
        self._restarts = 0

    def add(self, sample: RobotSample) -> list[int]:
        """Take a sample, and give the stamps of the instants that became ready."""
        ready = []
        if isinstance(sample, JointSample):
            if self.joints.add(sample):
                if self._restarts != self.joints.restarts:
                    self._restarts, self._earlier_ns = self.joints.restarts, ()
                elif self._waiting_ns is not None:
                    ready.append(self._release(self._waiting_ns))
                self._waiting_ns = sample.stamp_ns
        elif isinstance(sample, FootWrenchSample):
            self.sensors.add(sample)
        else:
            self.base.add(sample)
        if self._waiting_ns is not None and not self._expects_more(self._waiting_ns):
            ready.append(self._release(self._waiting_ns))
        return ready

    def finish(self) -> list[int]:
        """The instant that still waits when the input ends, if any."""
        self.joints.review(self.reviewed_ns)
        return [] if self._waiting_ns is None else [self._release(self._waiting_ns)]

    def would_pass(
        self, stamps_ns: Stamps, pose: Array, twist: Array, position: Array, velocity: Array
    ) -> bool:
        """Whether a review of N rows of the base and all the joints would find nothing."""
        base, joints, stamps = self.base.stream, self.joints.streams, stamps_ns.tolist()
        pose = np.hstack((pose[:, :3], pose[:, 3:] / np.linalg.norm(pose[:, 3:], axis=1)[:, None]))
        return (
            isinstance(base, BaseStream)
            and len(joints) == 1
            and base.would_pass(stamps, pose, twist)
            and joints[0].would_pass(stamps, position, velocity)
        )

    def measured_stamp(self, stamp_ns: int) -> int | None:
        """The newest stamp, up to this one, at which the base was measured and not carried."""
        if (stream := self.base.stream) is None:
            return stamp_ns
        return stream.stamps[index] if (index := stream.index(stamp_ns)) >= 0 else None

    def _release(self, stamp_ns: int) -> int:
        if not self._earlier_ns:
            self.reviewed_ns = stamp_ns
            self.joints.check_units()
        elif stamp_ns >= self.reviewed_ns + REVIEW_NS:
            self.joints.review(self.reviewed_ns)
            if self.sensors.links:
                self.sensors.review(self.reviewed_ns, self._weight)
            if self.base.stream is not None:
                self.base.stream.review(self.reviewed_ns)
                self._check_clocks(self.base.stream, stamp_ns)
            self.reviewed_ns = stamp_ns
        self._waiting_ns, self._earlier_ns = None, (*self._earlier_ns[-1:], stamp_ns)
        return stamp_ns

    def _check_clocks(self, base: History, stamp_ns: int) -> None:
        """Warn of a base that keeps ahead of the joints. One that is behind gives no output."""
        self._leads_ns.append(base.stamps[-1] - stamp_ns if base.stamps else 0)
        lead_ns, text = min(self._leads_ns), ""
        if len(self._leads_ns) == 2 and lead_ns > base.rules.max_age_ns:
            text = (
                f"The stamps of {base.name} run {lead_ns / NS_PER_S:.3f} s ahead of those of "
                "joint_states. Unless the joints come that late, they are on two clocks."
            )
        base.rules.health.flag("two clocks", text)

    def _expects_more(self, stamp_ns: int) -> bool:
        base, earlier_ns = self.base.stream, self._earlier_ns
        if not earlier_ns and (
            not self.joints.complete or (base is not None and base.locate(stamp_ns) is None)
        ):
            return True
        if base is not None and base.is_due(stamp_ns, earlier_ns):
            return True
        if len(self.joints.streams) == 1 and not self.sensors.streams:
            return False
        others: tuple[History, ...] = (*self.joints.streams, *self.sensors.streams.values())
        return any(stream.is_due(stamp_ns, earlier_ns) for stream in others)
