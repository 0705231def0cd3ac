"""Every sample passes the gate of its stream."""

import numpy as np

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import BaseSample, FootWrenchSample, JointSample, RobotSample
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.robot.screening.fields import BaseFields, ImuFields, JointFields, WrenchFields
from centroidal_ros.robot.screening.gate import Gate
from centroidal_ros.robot.screening.outliers import Signal
from centroidal_ros.robot.screening.publishers import SecondPublisher

# The least surprise moves a walking robot's force by about a fifth of its weight.
JOINTS = Signal("position", 100.0, 2, 0.02), Signal("velocity", 50.0, 1, 1.0)
BASE = Signal("pose", 2.0, 2, 0.02, quaternion=True), Signal("twist", 2.0, 1, 0.2)
IMU = (
    Signal("quat_xyzw", 10.0, 2, 0.02, quaternion=True),
    Signal("angular_velocity", 10.0, 1, 0.5),
    Signal("linear_acceleration", 2.0, 0, 20.0),
)
_PATIENCE, _LEAST_PATIENCE = 3.0, 0.01  # periods of a stream; [s]
_MOST_ORDERS = 256  # of names, remembered


class Screen:
    """A gate for each stream. Joints wait while another gate holds a sample of their instant."""

    def __init__(self, model: RobotModel, gravity: float, health: Health) -> None:
        self._model, self._health, self._weight = model, health, model.mass * gravity
        self._gates: dict[object, Gate] = {}
        self._orders: dict[tuple[str, ...], tuple[frozenset[str], np.ndarray | None]] = {}
        self._names: tuple[str, ...] | None = None  # as they last came, and the key of their gate
        self._joint_key: frozenset[str] = frozenset()
        self._holding: dict[Gate, int] = {}  # the stamp of what each holds
        self._joints: list[RobotSample] = []  # that wait for those
        self._instant_ns: int | None = None
        self.patience = 0.0  # [s] after which what the held samples wait for is overdue

    def add(self, sample: RobotSample) -> list[RobotSample]:
        """The samples to go on with: usually just this one."""
        key: object
        if joints := isinstance(sample, JointSample):
            if (names := sample.names) is not self._names:
                self._names, self._joint_key = names, self._order(names)[0]
            key = self._joint_key
        else:
            key = sample.foot if isinstance(sample, FootWrenchSample) else type(sample), sample.link
        gate = self._gates.get(key) or self._open(key, sample)
        passed = gate.add(sample)
        if not (gate.held or self.patience or self._joints):
            if joints and passed:
                self._instant_ns = passed[-1][0]
            return passed
        was_holding = self._holding.pop(gate, None) is not None
        if gate.held:
            self._holding[gate] = gate.held.stamp_ns
        if joints:
            self._joints[:0] = passed[:was_holding]
            self._joints += passed[was_holding:]
            passed = []
        steps = [_PATIENCE * each.step for each in self._holding]
        self.patience = max(_LEAST_PATIENCE, *steps) if steps else 0.0
        held_ns = set(self._holding.values())
        while (waiting := self._joints) and (
            held_ns.isdisjoint((waiting[0].stamp_ns, self._instant_ns))
            or len({each.stamp_ns for each in waiting}) > 2
            or len(waiting) > _MOST_ORDERS
        ):
            self._instant_ns = waiting[0].stamp_ns
            passed.append(waiting.pop(0))
        return passed

    def flush(self, ended: bool = False) -> list[RobotSample]:
        """All that waits. If the input has `ended`, a sample that is grossly off is left out."""
        rest, self._joints = self._joints, []
        for gate in self._holding:
            rest += gate.finish() if ended else gate.flush()
        self._holding.clear()
        self.patience = 0.0
        return sorted(rest, key=lambda each: (each.stamp_ns, isinstance(each, JointSample)))

    def _order(self, names: tuple[str, ...]) -> tuple[frozenset[str], np.ndarray | None]:
        """The robot's joints among these, and their places, unless they are all, in order."""
        if (order := self._orders.get(names)) is None:
            if len(self._orders) >= _MOST_ORDERS:
                self._orders.clear()
            known = tuple(name for name in self._model.joint_names if name in names)
            take = None if known == names else np.array([names.index(n) for n in known], int)
            order = self._orders[names] = frozenset(known), take
        return order

    def _open(self, key: object, sample: RobotSample) -> Gate:
        health, weight = self._health, self._weight
        if len(self._gates) > len(self._model.joint_names) + 16:
            idle = min(self._gates, key=lambda each: self._gates[each].last_ns)
            self._holding.pop(self._gates.pop(idle), None)
        if isinstance(sample, JointSample):
            effort = Signal("effort", 0.02 * weight, 0, weight)  # on a lever of 1 m
            fields = JointFields(lambda names: self._order(names)[1])
            gate = Gate("joint_states", (*JOINTS, effort), fields, health, SecondPublisher(health))
        elif isinstance(sample, FootWrenchSample):
            wrench = Signal("wrench", 0.1 * weight, 0, 5.0 * weight)
            gate = Gate(f"the sensor of {sample.foot[:60]}", (wrench,), WrenchFields(), health)
        elif isinstance(sample, BaseSample):
            gate = Gate("the base", BASE, BaseFields(), health)
        else:
            gate = Gate("imu", IMU, ImuFields(), health)
        self._gates[key] = gate
        return gate
