"""One field of one sample holds any value: the result is near the clean one, or withheld."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from robot_data import WALK, WEIGHT, live, offline, on_imu, select_rows, with_noise, with_sensors

from centroidal_ros.core.samples import JointSample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS, TRIALS = 56, 20
MOST_WITHHELD = 6  # instants: as many as the wrench filter takes to start afresh
STEPS = select_rows(WALK, slice(200, 200 + ROWS))
INPUTS = {
    "odometry": lambda: (with_sensors(STEPS), {}),
    "noisy": lambda: (with_noise(with_sensors(STEPS)), {}),
    "positions": lambda: (replace(STEPS, base_twist=None, joint_velocity=None), {"base": "tf"}),
    "imu": lambda: (on_imu(STEPS), {"base": "imu"}),
}
# As docs/robots.md states them: m, m/s, kg m²/s, and body weights for the two forces.
BOUNDS = {
    "com": 0.02,
    "com_velocity": 0.2,
    "angular_momentum": 0.5,
    "force": 0.5 * WEIGHT,
    "external_wrench": 0.5 * WEIGHT,
}


def any_value(right, random):
    near = right + random.choice((-1, 1)) * 10 ** random.uniform(-5, 2)
    far = random.choice((-1, 1)) * 10 ** random.uniform(0, 12)
    return random.choice((near, near, near, far, -right, 0.0, np.nan, np.inf, -1e300))


def corrupted(sample, random):
    fields = [name for name, value in sample._asdict().items() if isinstance(value, np.ndarray)]
    field = random.choice([*(name for name in fields if len(getattr(sample, name))), "stamp_ns"])
    if field == "stamp_ns":
        shift = random.choice((-1, 1)) * 10 ** random.uniform(3, 18)
        return sample._replace(stamp_ns=random.choice((sample.stamp_ns + int(shift), 0)).item())
    values = getattr(sample, field).copy()
    part = random.integers(len(values))
    values[part if random.random() < 0.8 else slice(None)] = any_value(values[part], random)
    return sample._replace(**{field: values})


def errors(run, clean):
    """The largest of each quantity, at the instants that both runs have."""
    _, ours, theirs = np.intersect1d(run.stamp_ns, clean.stamp_ns, return_indices=True)
    assert len(ours) >= len(clean.stamp_ns) - 3 and len(run.stamp_ns) <= len(ours) + 1
    assert np.isfinite(run.force[-5:]).all()
    worst = {}
    for name in BOUNDS:
        a, b = (each.get(lambda state, name=name: getattr(state, name)) for each in (run, clean))
        gaps = np.linalg.norm((a[ours] - b[theirs])[:, :3], axis=1)
        given = np.isfinite(b[theirs, 0])  # there is no external wrench without foot sensors
        assert np.isnan(gaps[given]).sum() <= MOST_WITHHELD, name
        if given.any():
            worst[name] = np.nanmax(gaps)
    return worst


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("kind", INPUTS)
def test_one_corrupt_field_leaves_the_result_within_its_bound(kind, estimate):
    track, parameters = INPUTS[kind]()
    estimate = functools.partial(estimate, **parameters)
    samples, random = (
        list(track.samples()),
        np.random.default_rng(len(kind) + (estimate.func is live)),
    )
    clean, per_row = estimate(samples), len(samples) // ROWS
    assert isinstance(samples[per_row - 1], JointSample)
    slack = 2.0 if track.joint_velocity is None else 1.0
    for _ in range(TRIALS):
        index = random.integers(2 * per_row, (ROWS - 10) * per_row)
        faulty = corrupted(samples[index], random)
        found = errors(estimate([*samples[:index], faulty, *samples[index + 1 :]]), clean)
        assert all(found[name] < slack * BOUNDS[name] for name in found), (found, index, faulty)
