import gc
import sys

import numpy as np
import pytest
from robot_data import MS, live, offline, part, robot, with_noise

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import FootWrenchSample, ImuSample, JointSample
from centroidal_ros.demo.biped import biped_track
from centroidal_ros.robot.estimator import RobotPipeline
from centroidal_ros.robot.offline import smooth_robot

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

POISONS = (np.nan, np.inf, -np.inf, 1e300, 1e7, 0.0, 50.0)


def spoiled(sample, random):
    """What becomes of a message that goes wrong: none, one or several."""
    kind = random.integers(8)
    arrays = [
        name for name, value in sample._asdict().items() if np.ndim(value) and name != "names"
    ]
    name = arrays[random.integers(len(arrays))]
    values = getattr(sample, name).copy()
    if kind < 3 and len(values):
        values[random.integers(len(values)) if kind else slice(None)] = random.choice(POISONS)
        return [sample._replace(**{name: values})]
    if kind == 3:
        shift = int(random.choice((-sample.stamp_ns, -3000 * MS, -7 * MS, 1, 300 * MS, 3000 * MS)))
        return [sample._replace(stamp_ns=sample.stamp_ns + shift)]
    if kind == 4 and isinstance(sample, JointSample):
        odd = sample._replace(names=(f"finger_{random.integers(1 << 30)}", *sample.names[1:]))
        count = len(sample.names)
        return [part(odd, random.permutation(count)[: random.integers(count)])]
    if kind == 5 and isinstance(sample, JointSample):
        return [sample._replace(**{name: values[: random.integers(2)]})]
    if kind == 5:
        return [sample._replace(link=str(random.choice(("torso", "nowhere"))))]
    return [sample] * (2 if kind == 6 else 0)


def faulty_stream(frames, seed, sensor_share):
    """Stretches in different styles, with loops, gaps and 2% of the messages spoiled."""
    random, track = np.random.default_rng(seed), with_noise(biped_track())
    stamp_ns, bases, joints = 0, *(list(track.samples())[start::2] for start in (0, 1))
    for frame in range(frames):
        if frame % 250 == 0:
            split, no_rates, no_twist, slow, sensed = random.random(5) < (*[0.15] * 4, sensor_share)
            stamp_ns += int(random.choice((0, 0, 0, 200 * MS, 4000 * MS, -stamp_ns)))
        stamp_ns += 5 * MS
        base, joint = (each[frame % 2400]._replace(stamp_ns=stamp_ns) for each in (bases, joints))
        messages = []
        if not slow or frame % 5 == 0:
            messages.append(base._replace(twist=None) if no_twist else base)
            messages.append(ImuSample(stamp_ns, base.quat_xyzw, base.twist[3:]))
        if sensed:
            messages.append(
                FootWrenchSample(stamp_ns, "left_foot", np.array((0, 0, 140.0, 0, 0, 0)))
            )
        for message in [part(joint, slice(9)), part(joint, slice(9, None))] if split else [joint]:
            messages.append(message._replace(velocity=np.empty(0)) if no_rates else message)
        for message in messages:
            yield from spoiled(message, random) if random.random() < 0.02 else [message]


@pytest.mark.parametrize(
    "frames, sensor_share, parameters",
    [
        (40_000, 0.0, {}),
        (6000, 0.7, {"lag": 0.05, "ground_from_feet": True}),
        (6000, 0.3, {"base": "imu"}),
    ],
)
def test_mixed_faults_give_no_exception_no_stray_nan_and_flat_memory(
    frames, sensor_share, parameters
):
    estimator = RobotPipeline(*robot(**parameters)[:2], Health())
    count, whole, blocks = 0, 0, []
    for sample in faulty_stream(frames, 0, sensor_share):
        for state in estimator.update(sample):
            count, whole = count + 1, whole + (not state.withheld)
            assert np.isfinite(state.com.sum() + state.inertia.sum())
            if not state.withheld:
                rates = state.com_velocity + state.angular_momentum + state.force + state.torque
                assert np.isfinite(rates.sum())
            if count % 50 == 0:
                body = state.body
                assert np.isfinite(
                    body.bones.sum() + body.covariances.sum() + state.support.points.sum()
                )
                assert not np.isinf(state.margins).any()
            if count % (frames // 10) == 0:
                gc.collect()
                blocks.append(sys.getallocatedblocks())
    assert count > 0.9 * frames and whole > 0.6 * frames
    assert max(blocks[4:]) - max(blocks[:4]) < 1200


@pytest.mark.parametrize("base", ["odometry", "imu"])
def test_mixed_faults_offline(base):
    settings, model, health = robot(base=base)
    states = list(smooth_robot(settings, model, faulty_stream(4000, 1, 0.3), health))
    assert all(
        np.isfinite(state.com).all() and np.isfinite(state.inertia).all() for state in states
    )
    forward = live(faulty_stream(4000, 1, 0.3), base=base)
    given = sum(np.isfinite(state.force[:, 0]).sum() for state in states)
    assert given >= np.isfinite(forward.force[:, 0]).sum() > 0.6 * 4000


@pytest.mark.parametrize("base", ["odometry", "imu", "fixed"])
@pytest.mark.parametrize("seed", [2, 3])
def test_live_and_whole_runs_reject_the_same_samples_and_give_the_same_warnings(base, seed):
    samples = list(faulty_stream(1500, seed, 0.5))
    whole, forward = offline(samples, base=base), live(samples, base=base, lag=0.25)
    assert len(whole.health.drops) >= 3 and whole.health.raised
    assert whole.health.drops == forward.health.drops
    assert whole.health.raised.keys() == forward.health.raised.keys()
    assert whole.stamp_ns.tolist()[: len(forward.states)] == forward.stamp_ns.tolist()
    # Without a lag, only what has to do with waiting for late samples may differ.
    at_once = live(samples, base=base).health.drops
    assert {**at_once, "no base": 0} == {**whole.health.drops, "no base": 0}
