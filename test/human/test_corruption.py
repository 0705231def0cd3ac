"""One field of one sample takes any value. The result stays near the clean one, or is withheld."""

import numpy as np
import pytest
from people import WEIGHT, estimate, performing, standing, track

from centroidal_ros.core.samples import SkeletonTrack

# As docs/people.md states them, for a 30 Hz camera with 3 mm of noise.
# A stamp that is one frame off, or a pose 4 cm off, passes for motion of the whole body.
BOUNDS = {
    "keypoint": {"com": 0.01, "com_velocity": 0.1, "force": 0.2 * WEIGHT},
    "pose": {"com": 0.05, "com_velocity": 0.3, "force": 1.2 * WEIGHT},
    "stamp": {"com": 0.03, "com_velocity": 1.0, "force": 0.6 * WEIGHT},
}
FRAMES = 50
SETTLING = 9  # frames at the start, in which the filter knows too little to bound the rates


def any_value(true, random):
    """Special values, and errors of either sign and of every size from a millimetre up."""
    if random.random() < 0.2:
        return random.choice([np.nan, np.inf, -np.inf, 0.0, 1e300, -true, 1000 * true])
    return true + random.choice([-1, 1]) * 10 ** random.uniform(-3, random.choice([0, 0, 6]))


def corrupted(clean, field, random):
    stamps_ns, positions, poses = (
        clean.stamps_ns.copy(),
        clean.positions.copy(),
        clean.frame_to_world.copy(),
    )
    row = random.integers(FRAMES)
    if field == "stamp":
        seconds = np.nan_to_num(any_value(stamps_ns[row] / 1e9, random))
        stamps_ns[row] = np.clip(seconds, 0, 2**31) * 1e9
    else:
        values = positions if field == "keypoint" else poses[:, :3, 3:]
        index = row, *(random.integers(size) for size in values.shape[1:])
        values[index] = any_value(values[index], random)
    return SkeletonTrack(stamps_ns, positions, frame_to_world=poses)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("start", [0.0, 2.0], ids=["standing", "walking"])
@pytest.mark.parametrize("field", BOUNDS)
def test_one_corrupt_field_stays_within_bounds(field, start, live):
    motion = performing(start, start + FRAMES / 30) if start else standing(FRAMES)
    sent = track(motion + standing(FRAMES, noise=0.003) - standing(1))
    sent.frame_to_world = np.tile(np.eye(4), (FRAMES, 1, 1))
    clean = estimate(sent, live)
    for seed in range(25):
        result = estimate(corrupted(sent, field, np.random.default_rng(seed)), live)
        _, ours, theirs = np.intersect1d(result.stamp_ns, clean.stamp_ns, return_indices=True)
        for name, bound in BOUNDS[field].items():
            errors = getattr(result, name)[ours] - getattr(clean, name)[theirs]
            assert np.isfinite(errors).all(axis=1).sum() >= FRAMES - 12, (seed, name)
            judged = errors if name == "com" else errors[theirs >= SETTLING]
            assert np.nanmax(np.linalg.norm(judged, axis=1)) < bound, (seed, name)
