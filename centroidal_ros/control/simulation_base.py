"""What the legged robots' and the drone's simulations share: time, sensors and delay."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from centroidal_ros.control.mujoco_model import TIMESTEP_NS, mujoco
from centroidal_ros.control.trial import Trial
from centroidal_ros.control.wiring import PERIOD_NS
from centroidal_ros.core.arrays import NS_PER_S, Array
from centroidal_ros.core.samples import BaseSample
from centroidal_ros.robot.model.library import pin

# Standard deviations of white noise.
BASE_POSITION_NOISE = 1e-3  # [m]
BASE_ORIENTATION_NOISE = 1e-3  # [rad]
BASE_TWIST_NOISE = (0.01, 0.01, 0.01, 0.003, 0.003, 0.003)  # [m/s], then [rad/s]
JOINT_POSITION_NOISE = 1e-4  # [rad]
JOINT_VELOCITY_NOISE = 0.02  # [rad/s]


class SimulationBase:
    """An MjModel whose first joint is free. It obeys `idle_command` until the delay has passed."""

    def __init__(self, model: Any, trial: Trial, idle_command: Any) -> None:
        self.model, self.data, self._trial = model, mujoco.MjData(model), trial
        self.time_ns = 0
        self._random = np.random.default_rng(int(trial.seed))
        self._in_transit = deque([idle_command] * round(trial.delay * NS_PER_S / TIMESTEP_NS))

    @property
    def time(self) -> float:
        """[s] simulated."""
        return self.time_ns / NS_PER_S

    @property
    def com(self) -> Array:
        return np.array(self.data.subtree_com[1])

    @property
    def com_speed(self) -> float:
        """[m/s]"""
        mujoco.mj_subtreeVel(self.model, self.data)
        return math.hypot(*self.data.subtree_linvel[1])

    def _physics_steps(self, command: Any) -> Iterator[Any]:
        """Run one control period. Before each of MuJoCo's steps, give the command to apply."""
        for _ in range(PERIOD_NS // TIMESTEP_NS):
            self._in_transit.append(command)
            yield self._in_transit.popleft()
            mujoco.mj_step(self.model, self.data)
            self.time_ns += TIMESTEP_NS

    def _read(self, values: Array, noise: Any, exact: bool) -> Array:
        noisy = self._trial.noise and not exact
        return self._random.normal(values, noise) if noisy else values.copy()

    def _read_base(self, stamp_ns: int, exact: bool) -> BaseSample:
        qpos, qvel = self.data.qpos, self.data.qvel
        rotation = pin.Quaternion(np.roll(qpos[3:7], -1))
        # MuJoCo's linear velocity is in the world's axes, and its angular one in the base's.
        twist = np.concatenate((qvel[:3] @ rotation.matrix(), qvel[3:6]))
        error = pin.Quaternion(pin.exp3(self._read(np.zeros(3), BASE_ORIENTATION_NOISE, exact)))
        position = self._read(qpos[:3], BASE_POSITION_NOISE, exact)
        twist = self._read(twist, BASE_TWIST_NOISE, exact)
        return BaseSample(stamp_ns, position, (rotation * error).coeffs().copy(), twist)

    def _read_encoders(self, exact: bool) -> tuple[Array, Array]:
        """The joints' positions and velocities, each (J,)."""
        position = self._read(self.data.qpos[7:], JOINT_POSITION_NOISE, exact)
        return position, self._read(self.data.qvel[6:], JOINT_VELOCITY_NOISE, exact)
