import itertools

import numpy as np
import pytest

from centroidal_ros.analysis.gait.footfalls import Footfalls
from centroidal_ros.clips.audit import ClipGait

TIMES = (np.arange(2000) + 0.5) / 200


def stepping(stride, duty, phases=(0.0, 0.5)):
    return (TIMES[:, None] / stride + phases) % 1.0 < duty


def gait_of(contact):
    return ClipGait(TIMES, contact, "abcd"[: contact.shape[1]])


def test_a_walk():
    gait = gait_of(stepping(1.0, 0.6))
    assert (gait.kind, gait.airborne, gait.flight_times) == ("walk", 0.0, ())
    assert gait.duty_factor == pytest.approx({"a": 0.6, "b": 0.6})
    assert (gait.double_support, gait.cadence) == pytest.approx((0.2, 120))


def test_a_run_is_a_run_after_a_long_stand():
    contact = stepping(0.8, 0.35)
    contact[:1200] = True
    gait = gait_of(contact)
    assert gait.kind == "run"
    assert gait.cadence == pytest.approx(150)
    assert np.median(gait.flight_times) == pytest.approx(0.12)


def test_a_quick_shuffle_with_blinks_of_flight_is_a_walk():
    contact = stepping(0.72, 0.79)
    contact[::144] = contact[1::144] = False
    gait = gait_of(contact)
    assert gait.kind == "walk"
    assert gait.cadence == pytest.approx(167, abs=1)


def test_feet_that_land_together_make_one_step():
    assert gait_of(stepping(0.5, 0.6, (0.0, 0.04))).kind == "jump"


def test_chatter_is_no_step():
    contact = np.ones((len(TIMES), 2), dtype=bool)
    contact[50::100, 0] = contact[100::100, 1] = False
    assert (gait_of(contact).kind, gait_of(contact).cadence) == ("stand", None)


@pytest.mark.parametrize(
    ("phases", "gait", "cadence"),
    [
        ((0.0, 0.5, 0.5, 0.0), "trot", 120),
        ((0.0, 0.5, 0.0, 0.5), "pace", 120),
        ((0.0, 0.0, 0.5, 0.5), "bound", 120),
        ((0.0, 0.5, 0.75, 0.25), "walk", 240),
    ],
)
def test_a_quadruped_s_gaits_have_their_own_names(phases, gait, cadence):
    places = np.array([(0.2, 0.14), (0.2, -0.14), (-0.2, 0.14), (-0.2, -0.14)])
    for order in ([0, 1, 2, 3], [2, 0, 3, 1]):
        contact = stepping(1.0, 0.6, phases)[:, order]
        (bout,) = Footfalls(
            TIMES, contact, "abcd", places[order] @ [[0.6, 0.8], [-0.8, 0.6]]
        ).bouts()
        assert (bout.gait, bout.cadence, bout.duty_factor) == pytest.approx((gait, cadence, 0.6))


def test_each_bout_has_its_own_figures():
    contact = np.ones((len(TIMES), 2), dtype=bool)
    contact[200:800] = stepping(1.0, 0.6)[200:800]
    contact[800:1400] = stepping(0.8, 0.35)[800:1400]
    contact[1800:1860] = False
    bouts = Footfalls(TIMES, contact, "ab").bouts()
    assert [bout.gait for bout in bouts] == ["stand", "walk", "run", "stand", "jump", "stand"]
    _, walk, run, _, jump, _ = bouts
    assert (walk.cadence, walk.duty_factor) == pytest.approx((120, 0.6), rel=0.03)
    assert (run.cadence, run.duty_factor) == pytest.approx((150, 0.35), rel=0.08)
    assert (jump.start, jump.flight_time) == pytest.approx((9.0, 0.3), abs=0.01)
    assert all(one.end == other.start for one, other in itertools.pairwise(bouts))


def test_a_limp_does_not_bias_the_cadence_of_a_few_steps():
    (bout,) = Footfalls(TIMES[100:500], stepping(1.0, 0.7, (0.0, 0.35))[100:500], "ab").bouts()
    assert (bout.steps, bout.cadence) == (4, pytest.approx(120))


def test_a_foot_that_brushes_the_ground_takes_no_step():
    contact = stepping(1.0, 0.6)
    contact[158::200, 0] = contact[159::200, 0] = True
    assert gait_of(contact).cadence == pytest.approx(120)


def test_two_steps_are_a_walk_only_if_they_are_all_that_was_recorded():
    contact = stepping(1.0, 0.6)[130:315]
    assert ClipGait(TIMES[:185], contact, "ab").kind == "walk"
    assert gait_of(np.concatenate((contact, np.ones((1815, 2), dtype=bool)))).kind == "other"


def test_a_trot_goes_on_through_a_stumble():
    places = np.array([(0.2, 0.14), (0.2, -0.14), (-0.2, 0.14), (-0.2, -0.14)])
    contact = stepping(0.5, 0.55, (0.0, 0.5, 0.5, 0.0))
    contact[975:1000, 0] = contact[1025:1050, 1] = True  # each lands 125 ms before its partner
    (bout,) = Footfalls(TIMES, contact, "abcd", places).bouts()
    assert (bout.gait, bout.cadence) == ("trot", pytest.approx(240))


def test_a_planted_foot_that_drops_out_takes_no_step():
    contact = stepping(1.2, 0.6)
    contact[242:262, 0] = False
    (bout,) = Footfalls(TIMES, contact, "ab").bouts()
    assert (bout.steps, bout.cadence) == (16, pytest.approx(100, abs=0.5))
