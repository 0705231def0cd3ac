"""Long streams with many kinds of fault at once."""

import gc
import sys

import numpy as np
import pytest
from people import (
    LAYOUT,
    estimate,
    performing,
    settings,
    standing,
    track,
)

from centroidal_ros.core.health import Health
from centroidal_ros.core.samples import SkeletonSample, SkeletonTrack
from centroidal_ros.human.estimator import HumanPipeline, smooth_person


def mixed_faults(count, seed):
    """The demo's motion over and over, with everything wrong with it that a tracker can do."""
    random, motion = np.random.default_rng(seed), performing()
    stamp_ns, person, step = 0, 0, 1 / 30
    for row in range(count):
        points = motion[row % len(motion)] + random.normal(0, 0.01, motion.shape[1:])
        fault, which = random.integers(400), random.integers(len(points))
        if row // 40 % 7 == 0:
            points[row // 280 % len(points)] = np.nan
        if fault < 80:
            points[which] = random.choice([np.nan, 0.0, np.inf, -1e300, 1e8, 3.0])
        elif fault < 100:
            points[which] += random.normal(0, 0.2, 3)
        elif fault < 106:
            points = (points * 1000, points * 0, points * 0 + 1, points[:5], -points, points[::-1])
            points = points[fault - 100]
        elif fault < 110:
            stamp_ns += int(random.choice([-20e9, -5e7, 4e8, 3e9]))
        elif fault == 110:
            person, step = person + 1, random.choice([1e-6, 1 / 240, 1 / 30, 1 / 30, 1 / 5])
        stamp_ns += int(step * random.normal(1e9, 1e8))
        yield SkeletonSample(stamp_ns, points, str(person))


def check_sane(state):
    for always in state.com, state.inertia, state.body.bones, state.support.points:
        assert np.isfinite(always).all()
    assert np.isfinite(state.body.covariances).all() and not np.isinf(state.margins).any()


@pytest.mark.filterwarnings("error")
def test_20_000_frames_of_mixed_faults_live():
    estimator, count = HumanPipeline(settings(), LAYOUT, Health()), 0
    blocks = []
    for row, sample in enumerate(mixed_faults(20_000, seed=1)):
        if row % 250 == 0 and row % 10_000 >= 8750:
            gc.collect()  # or the count depends on what else the process has run
            blocks.append(sys.getallocatedblocks())
        for state in estimator.update(sample):
            count += 1
            rates = state.com_velocity, state.angular_momentum, state.force, state.torque
            assert np.isfinite(state.com).all() and np.isfinite(state.inertia).all()
            assert state.withheld or np.isfinite(rates).all()
            if count % 16 == 0:
                check_sane(state)
    assert count > 10_000
    # The least of several counts, since a burst of frames fills the lag's buffer for a moment.
    assert min(blocks[5:]) - min(blocks[:5]) < 1000


def faulty_streams():
    """Tracks by name. Each fault comes late, after clean frames."""
    samples = [s for s in mixed_faults(2000, seed=3) if len(s.positions) == len(LAYOUT.names)]
    stamps, positions, _, _ = map(np.array, zip(*samples, strict=True))
    yield "mixed", SkeletonTrack(stamps, positions)
    clean = np.concatenate((performing(), performing()[::-1])) + standing(750, 0.004) - standing(1)
    sparse, random = track(clean.copy()), np.random.default_rng(4)
    for row in range(60, 700, 45):
        rows, point = slice(row, row + random.integers(1, 7)), random.integers(clean.shape[1])
        sparse.positions[rows, point] += random.choice([0.04, 0.07, 0.3, np.nan])
    sparse.positions[400:] += (0.1, 0.0, 0.0)
    sparse.stamps_ns[[500, 600]] -= (50_000_000, 33_333_333)
    yield "sparse", sparse
    yield "millimetres", track(np.concatenate((clean[:600], 1000 * clean[600:])))
    rows = np.r_[:600, 600:750:6]
    yield "slowing", SkeletonTrack(track(clean).stamps_ns[rows], clean[rows])


@pytest.mark.parametrize(
    ("name", "sent"), dict(faulty_streams()).items(), ids=lambda x: str(x)[:11]
)
def test_live_and_whole_runs_reject_the_same_samples_and_give_the_same_warnings(name, sent):
    class Witness(Health):
        """Keeps every rejection's words, which hold its stamp, size or keypoint."""

        def drop(self, cause, detail, count=1):
            rejected[-1].append((cause, detail, count))

        def warn(self, key, text):
            warned[-1].add(key)

    rejected, warned = [[]], [set()]
    estimator = HumanPipeline(settings(lag=0.0), LAYOUT, Witness())
    instants = [state for sample in sent.samples() for state in estimator.update(sample)]
    rejected.append([])
    warned.append(set())
    series = list(smooth_person(settings(), LAYOUT, [sent], Witness()))

    assert sorted(rejected[0]) == sorted(rejected[1]) and warned[0] == warned[1]
    assert rejected[0] or "low rate" in warned[0]
    # Without a lag, a false start has been published by the time that it shows.
    absent = {state.stamp_ns: state.body.absent for state in instants}
    stamps_ns = np.concatenate([each.stamp_ns for each in series])
    losses = sum(cause == "lost the body" for cause, _, _ in rejected[0])
    assert 0 <= len(instants) - len(stamps_ns) <= 2 * losses
    assert np.array_equal(
        [absent[each] for each in stamps_ns], np.concatenate([s.body.absent for s in series])
    )
    # At the end of a run no later frame is left to differ by, so the forward passes must agree.
    assert np.allclose(instants[-1].inertia, series[-1].inertia[-1], rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_mixed_faults_offline():
    samples = [s for s in mixed_faults(10_000, seed=2) if len(s.positions) == len(LAYOUT.names)]
    stamps, positions, _, _ = map(np.array, zip(*samples, strict=True))
    result = estimate(SkeletonTrack(stamps, positions), live=False)
    for state in result.states:
        check_sane(state)
    assert np.isfinite(result.force).all(axis=1).sum() > 4000
