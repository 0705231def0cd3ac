import numpy as np
import pytest
from made_states import standing, support_of, two_feet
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


@pytest.mark.parametrize("grid", [None, 0.5, 0.1])
@pytest.mark.parametrize("heading", [0.0, 0.7])
@pytest.mark.parametrize("blur", [0.0, 1e-12, 1e-9, 1e-7, 1e-6, 1e-4])
def test_a_series_gives_the_margins_of_its_instants(grid, heading, blur):
    """Corners on a grid give repeats and straight edges, as feet side by side do."""
    random = np.random.default_rng(1)
    soles = random.normal(0, 0.4, (600, 2, 4, 3))
    if grid:
        soles = np.round(soles / grid) * grid
    soles += random.normal(0, blur, soles.shape)
    cos, sin = np.cos(heading), np.sin(heading)
    soles = soles @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + 30.0
    touching = random.random((600, 2, 4)) < random.random((600, 1, 1))
    points = random.normal(30.0, 0.4, (600, 3, 2))
    each = [
        support_of(*row[:2]).margins(row[2]) for row in zip(soles, touching, points, strict=True)
    ]
    assert_allclose(support_of(soles, touching).margins(points), each, atol=1e-5)
