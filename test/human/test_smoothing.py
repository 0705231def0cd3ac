import numpy as np
import pytest
from people import WEIGHT, estimate, performing, standing, track
from scipy.linalg import expm
from scipy.signal import lfilter

from centroidal_ros.core.samples import SkeletonTrack
from centroidal_ros.filters.smoother import Bank, FixedLagSmoother, Smoother


def noisy(motion, noise=0.01):
    return motion + np.random.default_rng(0).normal(0, noise, motion.shape)


def test_both_smoothers_equal_the_gaussian_posterior():
    random = np.random.default_rng(0)
    bank = Bank(np.array([[1e5, 0.2, 5.0]]), np.ones((1, 1)), np.ones(1), np.zeros((1, 1)))
    steps, measured = random.uniform(0.01, 0.3, 9), random.normal(0, 1, (10, 1))
    measured[0] = 0.0

    # The joint prior of all ten states, by Van Loan's method, conditioned in one solve.
    drift, jerk = np.array([[0, 1, 0], [0, 0, 1], [0, -25, -5.0]]), np.diag([0, 0, 1e5])
    joint = bank.first_gain.covariance[0]
    for step in steps:
        blocks = expm(np.block([[-drift, jerk], [0 * drift, drift.T]]) * step)
        transition = blocks[3:, 3:].T
        cross = transition @ joint[-3:]
        own = cross[:, -3:] @ transition.T + transition @ blocks[:3, 3:]
        joint = np.block([[joint, cross.T], [cross, own]])
    gain = joint[:, 3::3] @ np.linalg.inv(joint[3::3, 3::3] + np.eye(9))
    mean = (gain @ measured[1:]).reshape(10, 3, 1)
    variance = np.diag(joint - gain @ joint[3::3]).reshape(10, 3, 1)[:, :2]

    for kind, counts in (Smoother, [4, 6]), (FixedLagSmoother, [1] * 10):
        smoother = kind(bank, measured[0])
        for step, value in zip(steps, measured[1:], strict=True):
            smoother.predict(step)
            smoother.update(value, 1.0)
        taken = [smoother.take(np.ones(count)) for count in counts]
        found = [np.concatenate(each) for each in zip(*taken, strict=True)]
        assert np.allclose(found[0], mean, rtol=1e-6, atol=1e-6)
        assert np.allclose(found[1], variance, rtol=1e-5)


@pytest.mark.parametrize("lag", [0.0, 0.02, 0.1, 0.25, 1.0])
def test_a_state_comes_with_the_first_frame_past_its_lag_and_sees_no_later_one(lag):
    sent = track(noisy(performing(1.0, 4.0)))
    sent.stamps_ns += np.random.default_rng(1).normal(0, 4e6, 90).astype(np.int64)
    altered = SkeletonTrack(sent.stamps_ns, sent.positions.copy())
    altered.positions[64:] += np.random.default_rng(2).normal(0, 0.02, (26, 18, 3))
    a, b = estimate(sent, lag=lag), estimate(altered, lag=lag)
    blind = int((a.stamp_ns <= sent.stamps_ns[63] - lag * 1e9 + 2000).sum())
    assert np.array_equal(
        a.stamp_ns, sent.stamps_ns[sent.stamps_ns <= sent.stamps_ns[-1] - lag * 1e9 + 2000]
    )
    assert np.array_equal(a.force[:blind], b.force[:blind], equal_nan=True)
    assert np.array_equal(a.soles[:blind], b.soles[:blind])
    assert not np.allclose(a.force[blind], b.force[blind], rtol=0, atol=1e-9)


def test_more_lag_is_more_accurate():
    motion = performing(0.0, 10.0)
    truth = estimate(track(motion), live=False).force[10:280]
    forces = [estimate(track(noisy(motion)), lag=lag).force[10:280] for lag in (0.0, 0.1, 0.3)]
    errors = [np.std(force - truth) for force in forces]
    assert errors[0] > errors[1] > errors[2]


@pytest.mark.parametrize("noise", [0.004, 0.01, 0.025])
def test_the_noise_is_found(noise, live):
    result = estimate(track(noisy(performing(1.0, 5.0), noise)), live)
    assert result.health.figures["noise [m]"] == pytest.approx(noise, rel=0.15)


def test_persistent_noise_makes_little_force_even_at_the_start_of_a_recording():
    errors = []
    for seed in range(8):
        white = np.random.default_rng(seed).normal(0.0, 0.01, standing(190).shape)
        pose = standing(160) + lfilter([0.6], [1.0, -0.8], white, axis=0)[30:]
        errors.append(estimate(track(pose, 60.0), live=False).force / WEIGHT - (0.0, 0.0, 1.0))
    assert np.std(np.array(errors)[:, :30]) < 0.015 and np.std(np.array(errors)[:, 80:]) < 0.01


def test_noise_is_found_when_a_rigid_skeleton_shakes(live):
    shaking = standing(90) + np.random.default_rng(0).normal(0, 0.005, (90, 1, 3))
    noise = estimate(track(shaking), live).health.figures["noise [m]"]
    assert noise == pytest.approx(0.005, rel=0.3)


@pytest.mark.parametrize("true_stamps", [True, False], ids=["uneven frames", "jittered stamps"])
def test_uneven_stamps_are_trusted_only_when_true(true_stamps, live):
    even = np.arange(120) / 30
    uneven = even + np.random.default_rng(0).normal(0, 0.004, 120)
    gliding = standing(120) + (uneven if true_stamps else even)[:, None, None] * (1.5, 0, 0)
    result = estimate(SkeletonTrack((uneven * 1e9).astype(np.int64), gliding), live)
    assert np.abs(result.com_velocity[30:, 0] - 1.5).max() < 0.03
    assert np.abs(result.force[30:, 0]).max() < 7.0


def test_covariances_match_the_scatter_of_a_still_body(live):
    result = estimate(track(standing(600, noise=0.01)), live)
    covariances = np.reshape([state.body.covariances for state in result.states], (-1, 3, 3, 3))
    assert (np.linalg.eigvalsh(covariances) > 0).all()
    for index, values in enumerate((result.com, result.com_velocity, result.angular_velocity)):
        stated = np.sqrt(covariances[30:, index].diagonal(0, 1, 2).mean(axis=0))
        ratio = values[30:].std(axis=0) / stated
        assert (ratio > 0.3).all() and (ratio < 1.2).all()
