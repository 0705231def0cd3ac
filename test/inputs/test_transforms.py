import numpy as np
import pytest
from input_messages import edge, matrix_of, ns, placement, received, seven, tf_message
from scipy.spatial.transform import Rotation

from centroidal_ros.core import poses
from centroidal_ros.errors import InputError
from centroidal_ros.messages.inputs.transforms import TransformBuffer


def buffer_with(*edges, static=False):
    buffer = TransformBuffer(ns(0.1))
    buffer.add_all(received(tf_message(*edges)), static)
    return buffer


def turning(seconds):
    return placement((seconds, 2 * seconds, 1), (0.3, 0, 4 * seconds))


def moving_camera(*times):
    return buffer_with(*(edge(ns(each), "world", "camera", turning(each)) for each in times))


def test_pose_algebra_agrees_with_matrices():
    rng = np.random.default_rng(0)
    for _ in range(50):
        a, b = (placement(rng.normal(size=3), rng.uniform(-3, 3, 3)) for _ in range(2))
        first, second = tuple(seven(a)), tuple(seven(b))
        assert poses.as_matrix(poses.compose(first, second)) == pytest.approx(a @ b)
        assert poses.as_matrix(poses.invert(first)) == pytest.approx(np.linalg.inv(a))
        turn = Rotation.from_matrix(a[:3, :3].T @ b[:3, :3]).as_rotvec()
        between = poses.as_matrix(poses.interpolate(first, second, 0.3))[:3, :3]
        assert between == pytest.approx(a[:3, :3] @ Rotation.from_rotvec(0.3 * turn).as_matrix())


def test_lookup_crosses_branches_and_ignores_leading_slashes():
    a, b, c = (placement((i, 1, 2), (0.1 * i, 0.5, i)) for i in (1, 2, 3))
    tree = edge(0, "/root", "a", a), edge(0, "a", "/b", b), edge(0, "root", "c", c)
    found = buffer_with(*tree, static=True).lookup("b", "c", ns(1e6))
    assert matrix_of(found) == pytest.approx(np.linalg.inv(c) @ a @ b)


@pytest.mark.parametrize("seconds", [10.0, 10.013, 10.04, 10.07, 10.12])
def test_a_moving_frame_is_interpolated_and_carried_on(seconds):
    buffer = moving_camera(10.0, 10.04, 10.02, 10.06, 10.06)
    assert matrix_of(buffer.lookup("camera", "world", ns(seconds))) == pytest.approx(
        turning(seconds)
    )


def test_a_quaternion_that_changes_sign_does_not_spin_the_frame():
    buffer = buffer_with(
        edge(0, "world", "camera", (0, 0, 0, 0, 0, 0, 1)),
        edge(ns(0.1), "world", "camera", (0, 0, 0, 0, 0, -np.sin(0.1), -np.cos(0.1))),
    )
    found = matrix_of(buffer.lookup("camera", "world", ns(0.05)))
    assert found == pytest.approx(placement(rpy=(0, 0, 0.1)))


@pytest.mark.parametrize(("seconds", "words"), [(10.3, "0.26 s older"), (9.5, "0.5 s newer")])
def test_a_stale_transform_is_refused(seconds, words):
    with pytest.raises(InputError, match=f"'camera' to 'world'.*{words}"):
        moving_camera(10.0, 10.04).lookup("camera", "world", ns(seconds))


def test_a_fixed_pose_repeated_slowly_on_tf_holds_until_it_stops():
    buffer = buffer_with(*(edge(ns(each), "world", "camera", (0, 0, 1)) for each in (1, 2)))
    assert buffer.lookup("camera", "world", ns(2.9))[:3] == (0, 0, 1)
    with pytest.raises(InputError, match="older"):
        buffer.lookup("camera", "world", ns(5))


def test_a_looping_bag_starts_the_history_anew():
    buffer = moving_camera(9.98, 10.0, 0.0, 0.02)
    assert matrix_of(buffer.lookup("camera", "world", ns(0.03))) == pytest.approx(turning(0.03))


def test_the_latest_parent_counts():
    buffer = buffer_with(edge(0, "a", "c", (1, 0, 0)), edge(0, "b", "c", (2, 0, 0)), static=True)
    assert buffer.lookup("c", "b", 0)[0] == 2
    with pytest.raises(InputError, match="'c' to 'a'"):
        buffer.lookup("c", "a", 0)


def test_a_cycle_is_named():
    cycle = (edge(0, parent, child, (1, 0, 0)) for parent, child in ("ab", "bc", "ca", "dd"))
    with pytest.raises(InputError, match=r"'a' to 'world'.*cycle"):
        buffer_with(*cycle, static=True).lookup("a", "world", 0)


@pytest.mark.parametrize(
    "pose", [(0,) * 7, (0, 0, 0, 0, 0, 1.57, 1), (np.nan, 0, 0), (0, 0, 0, np.inf, 0, 0, 1)]
)
def test_a_bad_transform_is_refused_and_the_next_one_serves(pose):
    buffer = buffer_with(edge(0, "world", "camera", pose), edge(1, "world", "camera", (1, 0, 0)))
    with pytest.raises(InputError, match="not finite or has no unit quaternion"):
        buffer.lookup("camera", "world", 0)
    assert buffer.lookup("camera", "world", 1)[0] == 1


def test_a_rounded_quaternion_is_normalised():
    buffer = buffer_with(edge(0, "world", "camera", (0, 0, 0, 0, 0, 0.7, 0.7)))
    assert poses.as_matrix(buffer.lookup("camera", "world", 0)) == pytest.approx(
        placement(rpy=(0, 0, np.pi / 2))
    )


def test_memory_is_flat_and_frames_in_use_survive():
    buffer = buffer_with(edge(0, "world", "camera", (0, 0, 1)), static=True)
    for step in range(10_000):
        for child, static in (("busy", False), (f"body_{step}", False), (f"wrist_{step}", True)):
            buffer.add((ns(step / 100), "camera", child, (1, 0, 0, 0, 0, 0, 1)), static)
        assert buffer.lookup("busy", "world", ns(step / 100))[:3] == (1, 0, 1)
    assert sum(len(each.poses) for each in buffer.edges.values()) < 1300
