"""All of a robot's input streams, and the instants at which they are ready to be read."""

from centroidal_ros.core.samples import BaseSample, ImuSample, JointSample, RobotSample
from centroidal_ros.robot.inputs.base import BaseStream
from centroidal_ros.robot.inputs.history import History, StreamRules
from centroidal_ros.robot.inputs.joints import JointMerger
from centroidal_ros.robot.inputs.sensors import FootSensors
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings


class RobotStreams:
    """Every new joint stamp is an instant.

    It is ready at once, unless a stream that has been sharing the joints' stamps has yet to send
    this one. Then it waits for that message, or for the next instant. So the result does not
    depend on the order in which the messages of one instant arrive.
    """

    def __init__(self, settings: Settings, model: RobotModel, rules: StreamRules) -> None:
        self.joints = JointMerger(model, rules)
        self.base = None if settings.base == "fixed" else BaseStream(settings.base, model, rules)
        self.sensors = FootSensors(settings, model, rules)
        self.waiting_ns: int | None = None
        self._uses_imu = settings.base == "imu"
        self._earlier_ns: tuple[int, ...] = ()
        self._restarts = 0

    def add(self, sample: RobotSample) -> list[int]:
        """Take a sample, and give the stamps of the instants that became ready."""
        ready = []
        if isinstance(sample, JointSample):
            if self.joints.add(sample):
                if self._restarts != self.joints.restarts:
                    self._restarts, self._earlier_ns = self.joints.restarts, ()
                elif self.waiting_ns is not None:
                    ready.append(self._release(self.waiting_ns))
                self.waiting_ns = sample.stamp_ns
        elif isinstance(sample, BaseSample):
            if self.base is not None and not self._uses_imu:
                self.base.add(sample)
        elif isinstance(sample, ImuSample):
            if self.base is not None and self._uses_imu:
                self.base.add_imu(sample)
        else:
            self.sensors.add(sample)
        if self.waiting_ns is not None and not self._expects_more(self.waiting_ns):
            ready.append(self._release(self.waiting_ns))
        return ready

    def _release(self, stamp_ns: int) -> int:
        self.waiting_ns, self._earlier_ns = None, (*self._earlier_ns[-1:], stamp_ns)
        return stamp_ns

    def _expects_more(self, stamp_ns: int) -> bool:
        base, earlier_ns = self.base, self._earlier_ns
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
