import numpy as np
import pytest

from centroidal_ros.analysis.gait import measure_gait

TIMES = (np.arange(2000) + 0.5) / 200


def stepping(stride, duty, phases=(0.0, 0.5)):
    return (TIMES[:, None] / stride + phases) % 1.0 < duty


def gait_of(contact):
    return measure_gait(TIMES, contact, "abcd"[: contact.shape[1]])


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
    trot = gait_of(stepping(0.5, 0.6, (0.0, 0.5, 0.5, 0.0)))
    assert (trot.kind, trot.cadence) == ("walk", pytest.approx(240))


def test_chatter_is_no_step():
    contact = np.ones((len(TIMES), 2), dtype=bool)
    contact[50::100, 0] = contact[100::100, 1] = False
    assert (gait_of(contact).kind, gait_of(contact).cadence) == ("stand", None)
