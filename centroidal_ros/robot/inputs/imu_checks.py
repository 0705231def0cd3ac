"""Which of an IMU's signals to believe: gyro against orientation, orientation against gravity."""

import math
from collections import deque

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.health import Health
from centroidal_ros.robot.inputs.rates import compare_rates
from centroidal_ros.robot.model.kinematics import cross
from centroidal_ros.robot.model.library import pin
from centroidal_ros.robot.model.robot_model import RobotModel

_SLACK = np.full(3, 0.15)  # [rad/s] between the gyro and the orientation's rate
_LEAST_FORCE = 5.0  # [m/s²]: a mean acceleration below this, as in flight, shows no direction
_UPRIGHT, _ASTRAY = math.cos(math.radians(30)), math.cos(math.radians(45))
_TUMBLING = 5.0  # [rad/s]: no robot rocks this fast for long while gravity keeps its direction


class ImuChecks:
    """Judges the readings between two reviews."""

    def __init__(self, model: RobotModel, health: Health) -> None:
        self.in_degrees = self.scalar_first = False  # once found, these stay
        self.gyro_wrong = self.orientation_wrong = False
        self._model, self._health = model, health
        self._readings: deque[tuple[int, Array | None, Array, Array | None]] = deque(maxlen=2048)
        self._link = ""
        self._upright = np.zeros(3)  # the root's z axis at rest, in the IMU's axes
        self._rocked: Array | None = None  # the direction of gravity, if the gyro just tumbled

    def add(
        self, stamp_ns: int, link: str, quat_xyzw: Array | None, rate: Array, force: Array | None
    ) -> None:
        """Take a reading as it came. The first is compared with gravity at once."""
        readings = self._readings
        if readings and (stamp_ns <= readings[-1][0] or link != self._link):
            readings.clear()
        readings.append((stamp_ns, quat_xyzw, rate, force))
        if link != self._link:
            self._link, self._upright = link, self._model.description.rest_pose(link)[2, :3]
            if quat_xyzw is not None:
                self._check_gravity(quat_xyzw[None], None if force is None else force[None])
                if self._tilt(self.ordered(quat_xyzw)) < -_ASTRAY and not self.orientation_wrong:
                    self._health.warn(
                        "upside down",
                        "By the IMU's orientation the robot starts upside down. Check the IMU's "
                        "frame in the URDF, and that its quaternion is x, y, z, w.",
                    )

    @property
    def faults(self) -> tuple[bool, ...]:
        return self.in_degrees, self.scalar_first, self.gyro_wrong, self.orientation_wrong

    def ordered(self, quats: Array) -> Array:
        """Quaternions (..., 4) as they came, in the order x, y, z, w."""
        return quats.take((1, 2, 3, 0), axis=-1) if self.scalar_first else quats

    def review(self) -> None:
        if len(self._readings) < 3:
            return
        stamps_ns, *signals = zip(*self._readings, strict=True)
        self._readings.clear()
        quats, rates, forces = (
            None if any(each is None for each in signal) else np.array(signal) for signal in signals
        )
        assert rates is not None
        if quats is not None:
            self._check_gravity(quats, forces)
            quats = self.ordered(quats)
            if self._tilt(quats[-1]) > 0.0:
                self._health.clear("upside down")
        if quats is not None and not self.orientation_wrong and (quats != quats[0]).any():
            self._check_gyro(stamps_ns, quats, rates)
        elif forces is not None:
            self._check_rocking(rates, forces.mean(axis=0))
        if self.in_degrees:
            self._health.warn(
                "gyro unit",
                "The IMU's angular velocity is in degrees a second. It is converted to rad/s.",
            )

    def _tilt(self, quat_xyzw: Array) -> float:
        """The cosine of the root's tilt by this orientation."""
        return float(_turned(quat_xyzw, self._upright)[2])

    def _check_gravity(self, quats: Array, forces: Array | None) -> None:
        """Where they disagree, the one by which the robot is upright is believed."""
        if forces is None or (size := math.hypot(*(felt := forces.mean(axis=0)))) < _LEAST_FORCE:
            return
        agreement = _turned(self.ordered(quats), forces)[:, 2].mean() / size
        upright = felt @ self._upright / size > _ASTRAY
        if agreement > _UPRIGHT:
            self.orientation_wrong = False
            self._health.clear("orientation against gravity")
        elif upright and max(agreement, self._tilt(self.ordered(quats[-1]))) < _ASTRAY:
            self.scalar_first = not self.scalar_first
            if _turned(self.ordered(quats), forces)[:, 2].mean() / size > _UPRIGHT:
                text = "The IMU's quaternion fits gravity only as w, x, y, z, and is read so."
                self._health.flag("quaternion order", self.scalar_first and text)
                return
            self.scalar_first, self.orientation_wrong = not self.scalar_first, True
            self._health.warn(
                "orientation against gravity",
                f"The IMU's orientation is {math.degrees(math.acos(max(agreement, -1.0))):.0f}° "
                "from its accelerometer's, and is not used.",
            )

    def _check_gyro(self, stamps_ns: tuple[int, ...], quats: Array, rates: Array) -> None:
        unit = math.radians(1.0) if self.in_degrees else 1.0
        found = compare_rates(stamps_ns, list(quats), unit * rates, _rotation, _SLACK, 3)
        if (
            found.wrong.any()
            or (found.unfilled.any() and not found.filled.any())
            or self.gyro_wrong
        ):
            seen = math.hypot(*found.seen)
            if math.dist(np.radians(found.stated), found.seen) < seen / 4 and not self.in_degrees:
                self.in_degrees = sound = True
            else:
                sound = bool(found.sound.any())
            self.gyro_wrong = not sound
            text = (
                "The IMU's angular velocity contradicts the change of its orientation, whose rate "
                "is used instead. It has to be in rad/s, in the IMU's own axes."
            )
            self._health.flag("gyro against orientation", self.gyro_wrong and text)

    def _check_rocking(self, rates: Array, felt: Array) -> None:
        """Without an orientation, only a gyro that reads far too much can be told."""
        before, self._rocked = self._rocked, None
        if (size := math.hypot(*felt)) > _LEAST_FORCE:
            up = felt / size
            if np.linalg.norm(cross(rates, up), axis=1).mean() > _TUMBLING:
                self._rocked = up
                self.in_degrees |= before is not None and bool(before @ up > _UPRIGHT)


def _turned(quat_xyzw: Array, vector: Array) -> Array:
    """(..., 3): a vector of the IMU's axes, in the world's."""
    twice = 2.0 * cross(quat_xyzw[..., :3], vector)
    return vector + quat_xyzw[..., 3:] * twice + cross(quat_xyzw[..., :3], twice)


def _rotation(start: Array, end: Array) -> Array:
    """The rotation vector (3,) between two quaternions, in the axes of the first."""
    return np.array(pin.log3(pin.Quaternion(start).matrix().T @ pin.Quaternion(end).matrix()))
