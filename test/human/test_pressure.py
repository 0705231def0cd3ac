"""The gait prior: a person's centre of pressure and the force on each foot."""

import numpy as np
from people import WEIGHT, estimate, performing, standing, track

from centroidal_ros.contacts.distribution import distribute_series
from centroidal_ros.core.trajectory import stack

WALK = performing(0.5, 5.0)


def series(motion, live, **parameters):
    states = estimate(track(motion), live, **parameters).states
    return stack(states) if live else states[0]


def rms(error):
    return np.sqrt(np.nanmean(np.square(error).sum(axis=1)))


def test_the_feet_refine_the_force_the_zmp_and_the_cop_of_a_noisy_walk(live):
    noisy = WALK + standing(len(WALK), noise=0.01) - standing(1)
    truth = series(WALK, live, gait_prior=False)
    plain, refined = (series(noisy, live, gait_prior=prior) for prior in (False, True))
    assert rms(refined.cop_estimate - truth.zmp) < rms(plain.zmp - truth.zmp)
    assert rms(refined.zmp - truth.zmp) < rms(plain.zmp - truth.zmp)
    assert rms(refined.force - truth.force) < rms(plain.force - truth.force)
    assert np.isnan(plain.cop_estimate).all()


def test_quiet_sway_is_left_to_the_zmp(live):
    pose = standing(150)
    pose[..., 0] += 0.02 * np.sin(np.arange(150) / 15)[:, None] * pose[..., 2]
    plain, refined = (series(pose, live, gait_prior=prior) for prior in (False, True))
    assert rms(refined.cop_estimate - plain.zmp) < 0.002
    assert rms(refined.force - plain.force) < 0.002 * WEIGHT


def test_the_feet_add_up_to_the_force_at_the_centre_of_pressure(live):
    walk = series(WALK, live)
    wrenches, feasible, *_ = distribute_series(walk)
    known = np.isfinite(wrenches).all(axis=(1, 2))
    total = wrenches.sum(axis=1)[known]
    assert known.mean() > 0.95 and feasible[known].all()
    assert np.allclose(total[:, :3], walk.force[known])
    lever = np.column_stack((walk.cop_estimate, walk.ground.height))[known] - walk.com[known]
    assert np.allclose((total[:, 3:] - np.cross(lever, total[:, :3]))[:, :2], 0.0, atol=1e-6)
    assert not wrenches[known][~walk.support.touching[known]].any()


def test_a_noisy_flight_has_no_force(live):
    jump = series(performing(9.0, 12.0) + standing(90, noise=0.015) - standing(1), live)
    flying = np.abs(jump.time - 11.925) < 0.1
    assert flying.sum() > 4 and not jump.force[flying].any()
    assert np.isnan(jump.cop_estimate[flying]).all()
