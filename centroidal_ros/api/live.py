"""States from a program's own arrays: one sample at a time, or many poses of a robot at once."""

import logging
import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from centroidal_ros.core import samples
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.health import Health
from centroidal_ros.core.state import CentroidalState
from centroidal_ros.errors import InputError, SettingsError, closest, first_few
from centroidal_ros.estimators import LiveEstimator, live_estimator
from centroidal_ros.human.inputs.layouts import load_layout
from centroidal_ros.messages.pipeline import configured_urdf
from centroidal_ros.settings import Settings

if TYPE_CHECKING:
    from centroidal_ros.robot.model.robot_model import RobotModel

LOGGER = logging.getLogger("centroidal_ros")
_BASES = {samples.BaseSample: "odometry", samples.ImuSample: "imu"}  # the first given counts
File = str | os.PathLike[str]
Joints = Mapping[str, float] | ArrayLike  # by name, or in the order of `joint_names`
_IMU_SIZES = {"orientation": 4, "angular_velocity": 3, "linear_acceleration": 3}


class PersonEstimator:
    """A person's centroidal state from keypoints, `lag` [s] after each frame.

    `mass` is in kg. `keypoints` are the tracker's names in its order, or a layout such as
    "coco17". `parameters` are the node's, by name.
    """

    def __init__(
        self,
        mass: float | None = None,
        keypoints: Sequence[str] | str | None = None,
        lag: float | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        naming = "skeleton.layout" if isinstance(keypoints, str) else "skeleton.keypoints"
        given = {"input": "pose_array", "body_mass": mass, "lag": lag, naming: keypoints}
        settings = Settings.from_parameters(merged(parameters, given))
        if settings.person_id:
            raise SettingsError("Leave out skeleton.person_id: make an estimator for each person.")
        layout = load_layout(settings)
        self._shape = len(layout.names), 3
        self._estimator = live_estimator(settings, layout, Health(LOGGER.warning, LOGGER.info))

    def update(self, time: float, positions: ArrayLike) -> list[CentroidalState]:
        """The instants that this frame completes, oldest first: usually one.

        `time` [s] is when it was captured. `positions` (K, 3) [m] have z up, and NaN where missing.
        """
        points = _copy("positions", positions, self._shape)
        return self._estimator.update(samples.SkeletonSample(_stamp_ns(time), points))

    def reset(self) -> None:
        """Forget every frame, as between two trials."""
        self._estimator.reset()


class RobotEstimator:
    """A robot's centroidal state from its joints and the motion of its base.

    `urdf` is a path. `imu_link` is the link whose axes the IMU has, by default the root.
    `parameters` are the node's, by name. Unless they set `base`, it comes from `base_pose`, else
    from `imu` and the legs, else it is fixed. A sensor that joins late restarts the estimate.
    """

    def __init__(
        self,
        urdf: File | None = None,
        lag: float | None = None,
        parameters: Mapping[str, Any] | None = None,
        imu_link: str = "",
    ) -> None:
        self._parameters = merged(parameters, {"input": "joint_states", "urdf": urdf, "lag": lag})
        self._model = _robot_model(Settings.from_parameters(self._parameters))
        if imu_link and imu_link not in (links := self._model.link_names):
            raise SettingsError(f"The URDF has no link '{imu_link}'. {closest(imu_link, links)}")
        self._imu_link, self._health = imu_link, Health(LOGGER.warning)
        self.joint_names: tuple[str, ...] = self._model.joint_names  # in the URDF's order
        self._estimator: Any = None
        self._sensors: set[type | str] = set()  # kinds of sample, and feet, that have been given

    def update(
        self,
        time: float,
        joint_positions: Joints,
        joint_velocities: Joints | None = None,
        base_pose: ArrayLike | None = None,
        base_twist: ArrayLike | None = None,
        imu: Mapping[str, ArrayLike] | None = None,
        foot_wrenches: Mapping[str, ArrayLike] | None = None,
        joint_efforts: Joints | None = None,
    ) -> list[CentroidalState]:
        """The instants that this sample completes, oldest first: usually one.

        Args:
            time: [s] of the measurement.
            joint_positions, joint_velocities: By name, or (J,) in the order of `joint_names`.
                Missing velocities are differenced.
            base_pose: (7,) the root link in the world: x, y, z [m], then a quaternion xyzw.
            base_twist: (6,) linear [m/s], then angular [rad/s], in the root link's axes.
            imu: Those measured of "orientation" (4,) xyzw, "angular_velocity" (3,) [rad/s] and
                "linear_acceleration" (3,) [m/s²], as in sensor_msgs/Imu.
            foot_wrenches: By foot, (6,) the ground's force [N] and torque [N m] in its link,
                or the one number of a scalar sensor, in any unit.
            joint_efforts: By joint [N m or N]. They give the feet's forces without sensors.
        """
        stamp_ns = _stamp_ns(time)
        names = tuple(joint_positions) if isinstance(joint_positions, Mapping) else self.joint_names
        inputs: list[samples.RobotSample] = []
        if base_pose is not None:
            pose = _copy("base_pose", base_pose, (7,))
            twist = None if base_twist is None else _copy("base_twist", base_twist, (6,))
            inputs.append(samples.BaseSample(stamp_ns, pose[:3], pose[3:], twist))
        elif base_twist is not None:
            raise InputError("base_twist needs base_pose.")
        if imu is not None:
            inputs.append(self._imu_sample(stamp_ns, _named("imu", imu)))
        feet = {} if foot_wrenches is None else _named("foot_wrenches", foot_wrenches)
        for foot, wrench in feet.items():
            if isinstance(wrench, Real):
                wrench = np.where(np.arange(6) == 2, float(wrench), np.nan)
            wrench = _copy(f"foot_wrenches['{foot}']", wrench, (6,))
            inputs.append(samples.FootWrenchSample(stamp_ns, foot, wrench))
        position = self._in_order("joint_positions", joint_positions, names)
        velocity = self._in_order("joint_velocities", joint_velocities, names)
        effort = None
        if joint_efforts is not None:
            effort = self._in_order("joint_efforts", joint_efforts, names)
        inputs.append(samples.JointSample(stamp_ns, names, position, velocity, effort))

        sensors: set[type | str] = {*self._sensors, *map(type, inputs), *feet}
        if sensors != self._sensors:
            self._estimator, self._sensors = self._start(sensors), sensors
        return [state for sample in inputs for state in self._estimator.update(sample)]

    def flush(self) -> list[CentroidalState]:
        """The instant of a suspected outlier, which otherwise waits for the next sample.

        Call it after `update` in a loop that needs an answer at every step.
        """
        return list(self._estimator.flush()) if self._estimator else []

    def reset(self) -> None:
        """Forget every sample, as between two episodes."""
        self._estimator, self._sensors = None, set()

    def _in_order(self, name: str, values: Joints | None, joints: tuple[str, ...]) -> Array:
        """(J,), with NaN for a joint that is left out; (0,) when not measured."""
        if values is None:
            return np.empty(0)
        if not isinstance(values, Mapping):
            array = _copy(name, values, (len(self.joint_names),))
            if joints == self.joint_names:
                return array
            values = dict(zip(self.joint_names, array.tolist(), strict=True))
        if tuple(values) != joints:
            if others := sorted(map(str, values.keys() - set(joints))):
                text = f"Ignored {name} of {first_few(others)}: they are not in joint_positions."
                self._health.warn(name, text)
            values = {joint: values.get(joint, np.nan) for joint in joints}
        return _copy(name, list(values.values()), (len(joints),))

    def _start(self, sensors: set[type | str]) -> LiveEstimator:
        base = next((name for kind, name in _BASES.items() if kind in sensors), "fixed")
        implied, feet = {"base": base}, [foot.name for foot in self._model.feet]
        for foot in sorted(each for each in sensors if isinstance(each, str)):
            if foot not in feet:
                raise InputError(f"The robot has no foot '{foot}'. {closest(foot, feet)}")
            implied[f"foot.{foot}.wrench_topic"] = foot
        if base == "fixed" and feet and "base" not in self._parameters:
            LOGGER.warning("Assumed a fixed base, as there is no base_pose or imu.")
        settings = Settings.from_parameters(implied | self._parameters)
        return live_estimator(settings, self._model, Health(LOGGER.warning, LOGGER.info))

    def _imu_sample(self, stamp_ns: int, imu: Mapping[str, ArrayLike]) -> samples.ImuSample:
        for key in imu.keys() - _IMU_SIZES.keys():
            raise InputError(f"imu has the key '{key}'. {closest(key, _IMU_SIZES)}")
        orientation, rate, force = (
            _copy(f"imu['{key}']", imu[key], (size,)) if key in imu else None
            for key, size in _IMU_SIZES.items()
        )
        rate = np.full(3, np.nan) if rate is None else rate
        return samples.ImuSample(stamp_ns, orientation, rate, self._imu_link, force)


class RobotStates(NamedTuple):
    """In the world's axes, with moments about the CoM. Without velocities the robot is at rest."""

    com: Array  # (N, 3) [m]
    com_velocity: Array  # (N, 3) [m/s]
    angular_momentum: Array  # (N, 3) [kg m²/s]
    inertia: Array  # (N, 3, 3) [kg m²]
    xcom: Array  # (N, 2) [m], on the floor at `ground_height`; NaN if the CoM is not above it


class Robot:
    """A robot's model. `urdf` is a path, and `parameters` are the node's, by name."""

    def __init__(self, urdf: File, parameters: Mapping[str, Any] | None = None) -> None:
        given = {"input": "joint_states", "urdf": urdf}
        self._settings = Settings.from_parameters(merged(parameters, given))
        self._model = _robot_model(self._settings)
        self.joint_names: tuple[str, ...] = self._model.joint_names  # in the URDF's order
        self.mass: float = self._model.mass  # [kg]

    def evaluate(
        self,
        base_pose: ArrayLike,
        joint_positions: ArrayLike,
        base_twist: ArrayLike | None = None,
        joint_velocities: ArrayLike | None = None,
    ) -> RobotStates:
        """The state of N poses, with no filter and no history. One row stands for all N.

        Args:
            base_pose: (N, 7) the root link in the world: x, y, z [m], then a quaternion xyzw.
            joint_positions, joint_velocities: (N, J) in the order of `joint_names`.
            base_twist: (N, 6) linear, then angular, both in the root link's axes.
        """
        from centroidal_ros.robot.model.library import pin

        model, settings, joints = self._model, self._settings, len(self.joint_names)
        shape, (pose, position, twist, velocity) = _rows(
            base_pose=(base_pose, 7),
            joint_positions=(joint_positions, joints),
            base_twist=(base_twist, 6),
            joint_velocities=(joint_velocities, joints),
        )
        q, v = model.configuration(pose, position), model.velocity(twist, velocity)
        norms = np.linalg.norm(q[:, 3:7], axis=1, keepdims=True)
        for row in np.flatnonzero(np.abs(norms - 1.0) > 0.5)[:1]:
            raise InputError(f"base_pose's quaternion has norm {norms[row, 0]:.3g} in row {row}.")
        q[:, 3:7] /= norms

        tree, data = model.pinocchio, model.scratch
        com, momentum, inertia = (np.empty((len(q), *size)) for size in ((3,), (6,), (3, 3)))
        for row, (one_q, one_v) in enumerate(zip(q, v, strict=True)):
            pin.ccrba(tree, data, one_q, one_v)
            com[row], momentum[row], inertia[row] = data.com[0], data.hg.vector, data.Ig.inertia

        com_velocity, height = momentum[:, :3] / self.mass, com[:, 2:] - settings.floor
        pendulum = np.sqrt(np.where(height > 0.0, height, np.nan) / settings.gravity)
        xcom = com[:, :2] + (com_velocity[:, :2] - settings.ground_velocity) * pendulum
        if model.unknown_inertia:
            momentum[:, 3:] = inertia[:] = np.nan
        values = com, com_velocity, momentum[:, 3:], inertia, xcom
        return RobotStates(*(each.reshape(*shape, *each.shape[1:]) for each in values))


def _robot_model(settings: Settings) -> "RobotModel":
    from centroidal_ros.robot.model.robot_model import RobotModel  # it needs Pinocchio

    if not (description := configured_urdf(settings)):
        raise SettingsError("A robot needs its model: give urdf=PATH.")
    return RobotModel(description, settings)


def merged(parameters: Mapping[str, Any] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Node parameters, overridden by the arguments that stand for one, with plain values."""
    both = dict(parameters or {}) | {key: each for key, each in given.items() if each is not None}
    return {name: _plain(value) for name, value in both.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _stamp_ns(time: float) -> int:
    if not isinstance(time, Real) or not abs(time) < 2**63 / NS_PER_S:
        raise InputError(f"time is {time!r:.40}; it has to be a finite number of seconds.")
    return round(float(time) * NS_PER_S)


def _copy(name: str, values: ArrayLike, shape: tuple[int, ...], rows: bool = False) -> Array:
    """An array of this `shape`, or else `rows` of it.

    It is a copy: the estimators keep what they are given, and a simulator reuses its arrays.
    """
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} has to be an array of numbers, of shape {shape}.") from None
    if (array.shape[-1:] if rows else array.shape) != shape:
        wanted = f"(N, {shape[0]})" if rows else shape
        raise InputError(f"{name} has shape {array.shape}; it has to be {wanted}.")
    return array


def _rows(**given: tuple[ArrayLike | None, int]) -> tuple[tuple[int, ...], list[Array]]:
    """Of arrays and their widths: the shape that they share before that axis, and each as rows."""
    arrays = [
        np.zeros(width) if value is None else _copy(name, value, (width,), rows=True)
        for name, (value, width) in given.items()
    ]
    try:
        shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    except ValueError:
        shapes = ", ".join(f"{name} {x.shape}" for name, x in zip(given, arrays, strict=True))
        raise InputError(f"The arguments differ in their number of rows: {shapes}.") from None
    count = int(np.prod(shape))
    wide = (np.broadcast_to(array, (*shape, array.shape[-1])) for array in arrays)
    return shape, [array.reshape(count, array.shape[-1]) for array in wide]


def _named(name: str, values: Any) -> Mapping[str, Any]:
    if not isinstance(values, Mapping):
        raise InputError(f"{name} is a {type(values).__name__}; it has to be a dict by name.")
    return values
