"""One whole source goes wrong, for a second or for good: the result is right or withheld."""

import functools

import numpy as np
import pytest
from robot_data import (
    TIME,
    WEIGHT,
    live,
    offline,
    squatting,
)
from scipy.spatial.transform import Rotation

from centroidal_ros.core.samples import BaseSample, FootWrenchSample, ImuSample, JointSample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = {"joints": JointSample, "base": BaseSample, "imu": ImuSample, "feet": FootWrenchSample}
# As docs/robots.md states them: m, m/s, kg m²/s, N.
BOUNDS = {"com": 0.03, "com_velocity": 0.1, "angular_momentum": 0.3, "force": 0.15 * WEIGHT}
ONSET, TO_NOTICE, TO_RECOVER = 150, 80, 200  # rows


def changed(sample, fault, random):
    """A function that scales or turns a sample, as a wrong gain or frame does."""
    # Joint angles that are scaled down take longer to show, and have a test of their own.
    gain = random.choice((2.0, 10.0) if isinstance(sample, JointSample) else (0.4, 2.0, 10.0))
    turn = Rotation.from_rotvec(np.roll((random.uniform(0.8, 3.0), 0, 0), random.integers(2)))

    def vector(values):
        return gain * values if fault == "scaled" else turn.apply(values.reshape(-1, 3)).ravel()

    def quat(values):
        return values if fault == "scaled" else (Rotation.from_quat(values) * turn.inv()).as_quat()

    fields = {
        JointSample: {"position": vector, "velocity": vector},
        BaseSample: {
            "position": vector if fault == "scaled" else np.copy,
            "quat_xyzw": quat,
            "twist": (lambda t: t * np.repeat((gain, 1), 3)) if fault == "scaled" else vector,
        },
        ImuSample: {"quat_xyzw": quat, "angular_velocity": vector, "linear_acceleration": vector},
        FootWrenchSample: {"wrench": vector},
    }[type(sample)]
    return lambda s: s._replace(**{name: f(getattr(s, name)) for name, f in fields.items()})


def spoiled(samples, source, fault, rows, random):
    per_row, change, late = len(samples) // len(TIME), None, random.integers(10, 21)
    for index, sample in enumerate(samples):
        row, place = divmod(index, per_row)
        if not isinstance(sample, KINDS[source]) or row not in rows:
            yield sample
        elif fault in ("frozen", "late"):
            old = rows.start if fault == "frozen" else row - late
            yield samples[old * per_row + place]._replace(stamp_ns=sample.stamp_ns)
        elif fault != "silent":
            change = change or changed(sample, fault, random)
            yield change(sample)


@functools.cache
def clean(estimate, sources):
    kinds = tuple(KINDS[each] for each in sources)
    samples = [each for each in squatting().samples() if isinstance(each, kinds)]
    estimate = functools.partial(estimate, base="odometry" if "base" in sources else "imu")
    return estimate, samples, estimate(samples)


def quantity(run, name):
    """The CoM is taken from the feet, as a base from an IMU has no fixed origin."""
    feet = run.get(lambda state: state.support.points.mean(axis=(-3, -2))) if name == "com" else 0
    return getattr(run, name) - feet


def errors(run, true):
    """(N, bounds): each error over its bound, at every instant; NaN where it is withheld."""
    found = np.full((len(TIME), len(BOUNDS)), np.nan)
    rows = true.stamp_ns.searchsorted(run.stamp_ns)
    for column, (name, bound) in enumerate(BOUNDS.items()):
        if len(rows):
            gaps = quantity(run, name) - quantity(true, name)[rows]
            found[rows, column] = np.linalg.norm(gaps, axis=1) / bound
    found[0] /= 2  # a smoother has only one side there, so the clean force is noisy too
    return found


SUITES = [("joints", "base", "imu", "feet"), ("joints", "base"), ("joints", "imu")]
FAULTS = [
    (sources, source, fault)
    for sources in SUITES
    for source in sources
    for fault in ("frozen", "scaled", "turned", "late", "silent")
    if (source, fault) != ("joints", "turned")  # an angle has no frame
]


@pytest.mark.parametrize("estimate", [live, offline])
@pytest.mark.parametrize("sources", SUITES)
def test_clean_input_is_given_in_full(sources, estimate):
    true = clean(estimate, sources)[2]
    assert np.isfinite(errors(true, true)[15 * (estimate is live) :]).all()
    assert not true.health.problems()


@pytest.mark.parametrize("sources, source, fault", FAULTS)
def test_a_spoiled_source_leaves_the_result_within_its_bound_or_withheld(sources, source, fault):
    random = np.random.default_rng(FAULTS.index((sources, source, fault)))
    for estimate, stop in zip((live, offline), random.permutation((250, len(TIME))), strict=True):
        run, samples, true = clean(estimate, sources)
        found = errors(run(list(spoiled(samples, source, fault, range(ONSET, stop), random))), true)
        withheld = np.isnan(found).any(axis=1)
        # A recording is mended from the onset. Live, the fault has to show first.
        found[ONSET : ONSET + TO_NOTICE * (estimate is live)] = np.nan
        assert not (found > 1.0).any(), np.flatnonzero((found > 1.0).any(axis=1))
        outvoted = source == "feet" or (source == "imu" and "base" in sources)
        first = ONSET if estimate is live else ONSET - 100
        withheld[first : first if outvoted else stop + TO_RECOVER] = False
        assert not withheld[15:].any(), np.flatnonzero(withheld)


@pytest.mark.parametrize("gain", [0.4, 0.7, 1.4])
@pytest.mark.parametrize("sources", SUITES[1:])
def test_joints_of_another_scale_are_shown_by_the_standing_legs(sources, gain):
    run, samples, true = clean(live, sources)
    found = run([
        each._replace(position=gain * each.position, velocity=gain * each.velocity)
        if isinstance(each, JointSample) and each.stamp_ns > true.stamp_ns[ONSET] else each
        for each in samples
    ])  # fmt: skip
    assert f"{sources[1]} against legs" in found.health.warnings
    assert found.stamp_ns[-1] < true.stamp_ns[ONSET + 120]
