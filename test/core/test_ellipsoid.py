import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from centroidal_ros.core.ellipsoid import PrincipalAxes, semi_axes


def test_a_solid_ellipsoid_is_drawn_as_itself():
    a, b, c, mass = 0.2, 0.3, 0.9, 70.0
    moments = mass / 5 * np.array([b**2 + c**2, a**2 + c**2, a**2 + b**2])
    assert_allclose(semi_axes(moments, mass), [a, b, c])
    assert_allclose(semi_axes(moments, mass, "gyration") ** 2, moments / mass)
    assert_allclose(semi_axes(moments, mass, "sqrt_moment") ** 2, moments)


def test_a_rod_keeps_some_thickness():
    assert semi_axes(np.array([1.0, 1.0, 0.0]), 1.0).min() > 0


def test_axes_do_not_flip_when_two_moments_cross():
    follower = PrincipalAxes()
    for diagonal in [[10, 10.001, 1], [10.001, 10, 1]] * 3:
        moments, axes = follower.follow(np.diag(diagonal))
        assert_allclose(axes, np.eye(3))
        assert_allclose(moments, diagonal)


def test_axes_follow_a_tumbling_body_in_any_chunks():
    time = np.linspace(0, 10, 400)[:, None]
    turns = Rotation.from_rotvec(time * (1, 0, 2)) * Rotation.from_rotvec(time * (0, 1.3, 0))
    rotations = turns.as_matrix()
    inertia = rotations @ np.diag([3.0, 4.0, 2.0]) @ rotations.transpose(0, 2, 1)
    follower = PrincipalAxes()
    parts = [follower.follow(chunk) for chunk in np.split(inertia, [1, 2, 150])]
    assert_allclose(np.concatenate([axes for _, axes in parts]), rotations, atol=1e-9)
    assert_allclose(np.concatenate([moments for moments, _ in parts]), [[3, 4, 2]] * 400)
