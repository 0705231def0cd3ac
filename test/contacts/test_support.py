import numpy as np
import pytest
from made_states import standing, two_feet
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

from centroidal_ros.core.support import convex_hull, margin


def test_margins_of_a_two_foot_stance():
    points = np.array([[0.0, 0.0], [0.14, 0.0], [0.18, 0.18], [np.nan, 0.0]])
    assert_allclose(two_feet().margins(points), [0.1, 0.01, -0.05, np.nan])
    assert_allclose(two_feet(right=False).margins(points[:1]), [-0.06])
    assert np.isnan(two_feet(False, False).margins(points)).all()


def test_the_margin_of_stability_shrinks_with_speed():
    state = standing(com_velocity=[0.3, 0.0, 0.0])
    assert_allclose(state.margins, [0.15 - 0.3 * np.sqrt(0.9 / 9.81), 0.1, 0.1])


def test_point_feet_give_a_point_or_a_line_with_nothing_inside():
    assert margin(convex_hull([(1.0, 1.0)] * 3), (4.0, 5.0)) == -5.0
    line = convex_hull([(0.0, 0.0), (1.0, 0.0), (2.0, 0.0)])
    assert line == [(0.0, 0.0), (2.0, 0.0)]
    assert margin(line, (3.0, 0.0)) == -1.0


@pytest.mark.parametrize("seed", range(20))
def test_hull_and_inner_margin_agree_with_qhull(seed):
    points = np.random.default_rng(seed).normal(size=(9, 2))
    reference = ConvexHull(points)
    hull = convex_hull([tuple(point) for point in points.tolist()])
    assert sorted(hull) == sorted(map(tuple, points[reference.vertices].tolist()))
    inside = points.mean(axis=0)
    assert margin(hull, inside) == pytest.approx(-(reference.equations @ [*inside, 1]).max())
