"""A quadruped of any size in MuJoCo, with the sensors of a real one and the truth beside them."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from robot_urdfs import joint, link, urdf
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import RobotTrack

LEGS = {"FL": (1, 1), "FR": (1, -1), "RL": (-1, 1), "RR": (-1, -1)}
FEET = tuple(f"{leg}_foot" for leg in LEGS)
JOINTS = tuple(f"{leg}_{part}" for leg in LEGS for part in ("hip", "thigh", "calf"))
# At size 1: each leg's phase, the share of the period in stance, period [s], speed [m/s], and how
# far the legs extend in stance [m].
GAITS = {
    "stand": ((0, 0, 0, 0), 1.0, 1.0, 0.0, 0.0),
    "walk": ((0, 0.5, 0.75, 0.25), 0.8, 0.8, 0.2, 0.0),
    "trot": ((0, 0.5, 0.5, 0), 0.55, 0.36, 0.6, 0.0),
    "pronk": ((0, 0, 0, 0), 0.5, 0.36, 0.0, 0.04),
}
BONE, HEIGHT, LIFT, BALL = 0.2, 0.29, 0.07, 0.02  # [m] at size 1
PHYSICS_STEP, SUBSTEPS = 0.001, 2
STILL = 0.4  # [s] of standing before the gait starts


def quadruped_urdf(size=1.0):
    """13 kg at size 1. Its IMU is off the centre, and turned."""

    def body(name, mass, com, moments, extra=""):
        return link(name, mass * size**3, at(*com), np.multiply(moments, size**5), extra=extra)

    def at(*xyz):
        return np.multiply(xyz, size)

    ball = f'<collision><geometry><sphere radius="{BALL * size}"/></geometry></collision>'
    parts = [body("trunk", 6.0, (0, 0, 0), (0.03, 0.1, 0.11)), link("imu")]
    parts.append(joint("mount", "fixed", "trunk", "imu", at(0.08, 0.02, 0.05), rpy=(3, 0.2, 1)))
    for leg, (front, left) in LEGS.items():
        hip, thigh, calf, foot = (f"{leg}_{part}" for part in ("hip", "thigh", "calf", "foot"))
        parts += [
            body(hip, 0.6, (0, 0, 0), (5e-4, 8e-4, 6e-4)),
            body(thigh, 0.95, (0, 0, -0.03), (5e-3, 5e-3, 1e-3)),
            body(calf, 0.15, (0, 0, -0.1), (1e-3, 1e-3, 5e-5)),
            body(foot, 0.05, (0, 0, 0), (1e-5, 1e-5, 1e-5), ball),
            joint(hip, "revolute", "trunk", hip, at(0.19 * front, 0.05 * left, 0), (1, 0, 0)),
            joint(thigh, "revolute", hip, thigh, at(0, 0.08 * left, 0)),
            joint(calf, "revolute", thigh, calf, at(0, 0, -BONE)),
            joint(foot, "fixed", calf, foot, at(0, 0, -BONE)),
        ]
    return urdf(*parts)


def _targets(gait, time):
    """Joint angles (N, 12) at times (N,) of a robot of size 1."""
    phases, duty, period, speed, thrust = GAITS[gait]
    started = np.clip((time[:, None] - STILL) / 0.5, 0, 1)
    phase = (time[:, None] / period + phases) % 1
    stance, swing = np.minimum(phase / duty, 1), np.maximum(phase - duty, 0) / (1 - duty + 1e-9)
    x = started * speed * duty * period * (0.5 - stance + swing)
    x -= started * speed * period * np.sin(2 * np.pi * swing) / (2 * np.pi)  # lands at rest
    lift = LIFT * np.sin(np.pi * swing) ** 1.5 * (not thrust)
    z = HEIGHT + started * (thrust * np.sin(2 * np.pi * phase) - lift)
    x -= 0.015  # under the CoM, as the knees point back
    bend = np.arccos(np.hypot(x, z) / (2 * BONE))
    return np.stack((0 * x, bend - np.arctan2(x, z), -2 * bend), axis=-1).reshape(-1, 12)


def _world(size, slope, friction):
    import mujoco

    spec = mujoco.MjSpec.from_string(quadruped_urdf(size).replace('effort="9"', 'effort="0"'))
    spec.compiler.fusestatic = False
    spec.option.timestep, spec.option.impratio = PHYSICS_STEP, 10
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    for each in spec.joints:
        each.armature = 0.005 * size**5  # which the URDF does not state
    spec.body("trunk").add_freejoint()
    plane = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": (0, 0, 1)}
    spec.worldbody.add_geom(**plane)
    if slope:
        uphill = (np.cos(slope / 2), 0, -np.sin(slope / 2), 0)
        spec.worldbody.add_geom(**plane, pos=(0.3 * size, 0, 0), quat=uphill)
    for geom in spec.geoms:
        geom.friction[0], geom.solref = friction, (0.008 * size**0.5, 1)
    spec.body("imu").add_site(name="imu")
    for kind in (mujoco.mjtSensor.mjSENS_GYRO, mujoco.mjtSensor.mjSENS_ACCELEROMETER):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="imu")
    model = spec.compile()
    return model, mujoco.MjData(model)


@cache
def simulated(gait, size=1.0, slope=0.0, friction=0.8, duration=3.0, push=0.0):
    """The `urdf`, a `track` of every sensor at 500 Hz, and the truth in world axes.

    `slope` [rad] is that of a ramp ahead. `push` is a share of the weight, along y from 1 to 1.2 s.
    """
    import mujoco

    model, data = _world(size, slope, friction)
    trunk, imu, feet = (
        model.body("trunk").id,
        model.body("imu").id,
        [model.body(f).id for f in FEET],
    )
    weight = model.body_subtreemass[trunk] * 9.81
    time = np.arange(-0.5, duration, PHYSICS_STEP)
    targets = _targets(gait, time / size**0.5)
    rates = np.gradient(targets, PHYSICS_STEP, axis=0)
    data.qpos[2], data.qpos[7:] = (HEIGHT + BALL) * size, targets[0]
    rows = []
    for step, (now, target, rate) in enumerate(zip(time, targets, rates, strict=True)):
        q, v = data.qpos.copy(), data.qvel.copy()
        effort = 120 * size**4 * (target - q[7:]) + 2.5 * size**4.5 * (rate - v[6:])
        data.qfrc_applied[6:], data.xfrc_applied[trunk, 1] = (
            effort,
            push * weight * (1 <= now < 1.2),
        )
        reading = data.sensordata.copy()  # of the last step alone, so that impacts alias
        mujoco.mj_step(model, data)  # what it leaves in `data` is of the instant before it
        if now > -1e-9 and step % SUBSTEPS == 0:
            mujoco.mj_subtreeVel(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            truth = data.subtree_com[trunk], data.subtree_linvel[trunk], data.cfrc_ext[feet, 3:]
            sensed = effort, reading, data.xquat[imu]
            rows.append([np.array(each) for each in (q, v, *sensed, *truth)])
    q, v, effort, readings, quat_wxyz, com, com_velocity, forces = map(
        np.array, zip(*rows, strict=True)
    )

    random = np.random.default_rng(0)

    def noisy(values, white, bias=0.0):
        return (
            values + random.normal(0, white, values.shape) + random.normal(0, bias, values[0].shape)
        )

    turn = Rotation.from_rotvec(noisy(0 * com, 1e-3, 3e-3))
    counts = noisy(forces[..., 2] * 400 / weight * (0.95, 1.0, 1.05, 1.0) + (20, 5, 12, 30), 2)
    track = RobotTrack(
        np.arange(len(q)) * round(SUBSTEPS * PHYSICS_STEP * 1e9),
        JOINTS,
        noisy(q[:, 7:], 2e-4),
        noisy(v[:, 6:], 0.04),
        imu_quat_xyzw=(turn * Rotation.from_quat(np.roll(quat_wxyz, -1, axis=1))).as_quat(),
        imu_angular_velocity=noisy(readings[:, :3], 0.005, 0.003),
        imu_link="imu",
    )
    track.imu_linear_acceleration = noisy(readings[:, 3:], 0.08, 0.08)
    track.joint_effort = noisy(effort, 0.1 * size**4)
    for foot, count in zip(FEET, counts.T, strict=True):
        track.foot_wrenches[foot] = np.where(np.arange(6) == 2, count[:, None], np.nan)
    base_quat = np.roll(q[:, 3:7], -1, axis=1)
    twist = np.hstack((Rotation.from_quat(base_quat).inv().apply(v[:, :3]), v[:, 3:6]))
    return SimpleNamespace(
        urdf=quadruped_urdf(size), track=track, weight=weight, com=com, com_velocity=com_velocity,
        foot_forces=forces, force=forces.sum(axis=1), base_position=q[:, :3], base_quat=base_quat,
        base_twist=twist,
    )  # fmt: skip
