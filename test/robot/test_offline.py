from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from robot_data import MS, SWING, WALK, live, offline, part, robot, select_rows, spike, with_noise

from centroidal_ros.core.samples import BaseSample, JointSample
from centroidal_ros.demo.biped import biped_track
from centroidal_ros.robot.offline import smooth_robot

CLEAN = offline(WALK)


def test_a_series_holds_what_the_live_instants_hold():
    run = live(WALK)
    for name in ("spin_momentum", "bones", "momentum_matrix", "base_twist", "joint_position"):
        series, instants = (r.get(lambda s, name=name: getattr(s.body, name)) for r in (CLEAN, run))
        assert_allclose(series, instants, atol=1e-12)
    assert_array_equal(*(each.get(lambda s: s.support.active) for each in (CLEAN, run)))


def there_and_back(count):
    """So many rows of the demo biped's motion, played forwards and backwards in turn."""
    track = biped_track()
    turns, rows = np.divmod(np.arange(count), len(track.stamps_ns))
    track = select_rows(track, np.where(turns % 2, -1 - rows, rows))
    for rates in (track.joint_velocity, track.base_twist):
        rates[turns % 2 == 1] *= -1
    return replace(track, stamps_ns=np.arange(count) * 5 * MS)


def test_a_long_recording_has_no_seam():
    track = with_noise(there_and_back(9500))
    whole, tail = (offline(select_rows(track, np.s_[row:]), wrench_cutoff=5) for row in (0, 7000))
    assert len(whole.states[0].force) > 7500 and len(whole.states) > len(tail.states) == 1
    assert_allclose(whole.force[7500:], tail.force[500:], atol=1e-4)


def test_how_the_input_was_cut_does_not_matter():
    track = with_noise(WALK)
    pieces = [select_rows(track, slice(row, row + 77)) for row in range(0, 600, 77)]
    assert_array_equal(offline(pieces).force, offline(track).force)


def test_input_is_read_only_as_far_as_the_next_window():
    def endless():
        for start in range(1000):
            read.append(start)
            yield replace(WALK, stamps_ns=WALK.stamps_ns + start * 600 * 5 * MS)

    read = []
    settings, model, health = robot()
    next(smooth_robot(settings, model, endless(), health))
    assert len(read) < 25


@pytest.mark.parametrize("every", [2, 7])
def test_a_clip_without_velocities(every):
    clip = replace(select_rows(WALK, slice(0, None, every)), joint_velocity=None, base_twist=None)
    clip.base_quat_xyzw = clip.base_quat_xyzw * (-1.0) ** np.arange(len(clip.stamps_ns))[:, None]
    run = offline(clip)
    assert_allclose(run.com_velocity, CLEAN.com_velocity[::every], atol=0.01)
    assert spike(run, CLEAN) < 0.03


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_the_shortest_recordings(count):
    run = offline(replace(select_rows(WALK, slice(count)), joint_velocity=None, base_twist=None))
    assert_allclose(run.com, CLEAN.com[:count])
    assert np.isfinite(run.force).all() == (count > 1)


def test_holes_late_rows_and_loops():
    track = select_rows(WALK, np.r_[:100, 98, 100:600, :600])
    track.joint_position[200, 3], track.joint_velocity[250, 3] = np.nan, np.inf
    track.base_position[300], track.base_quat_xyzw[350] = np.inf, 0.0
    run = offline(track)
    assert run.health.drops == {
        "late stamp": 2, "bad joint value": 2, "bad base value": 1, "bad orientation": 1
    }  # fmt: skip
    assert_array_equal(run.force[600:], CLEAN.force)
    assert spike(run, CLEAN) < 0.005


@pytest.mark.parametrize("twist", [WALK.base_twist, None])
def test_samples_give_the_rows_of_their_track_also_in_a_loop(twist):
    track = with_noise(WALK)
    track = replace(track, base_twist=twist, foot_wrenches={"left_foot": track.base_twist})
    run, direct = offline([*track.samples()] * 2), offline([track, track])
    assert_allclose(run.force, direct.force, atol=1e-6)
    assert_allclose(*(r.get(lambda state: state.external_wrench) for r in (run, direct)), atol=1e-6)


def test_split_joints_and_slow_late_poses_are_aligned():
    order = []
    for sample in replace(SWING, base_twist=None).samples():
        if isinstance(sample, JointSample):
            order += [(sample.stamp_ns, part(sample, rows)) for rows in (slice(9), slice(9, None))]
        elif isinstance(sample, BaseSample) and sample.stamp_ns % (30 * MS) == 0:
            order.append((sample.stamp_ns + 40 * MS, sample))
    run = offline([sample for _, sample in sorted(order, key=lambda entry: entry[0])])
    assert_array_equal(run.stamp_ns, SWING.stamps_ns)
    assert spike(run, offline(SWING)) < 0.03


@pytest.mark.parametrize(
    "change, message",
    [
        ({"base_position": None}, "No output without a base"),
        ({"base_link": "pelvis_"}, "Closest: 'pelvis'"),
        ({"joint_names": tuple("abcdefghijklmnopqrs")}, "joints not in the URDF"),
        ({"foot_wrenches": {"tail": WALK.base_twist}}, "no foot 'tail'"),
    ],
)
def test_what_makes_a_recording_unusable_is_named(change, message):
    settings, model, health = robot()
    series = list(smooth_robot(settings, model, [replace(WALK, **change)], health))
    assert bool(series) == ("foot_wrenches" in change)
    assert message in str(health.no_state("It"))


def test_a_fault_late_in_a_recording_is_reported():
    track = there_and_back(9000)
    track.joint_position[8800:] = np.degrees(track.joint_position[8800:] + 0.2)
    assert "joint units" in offline(track).health.raised
