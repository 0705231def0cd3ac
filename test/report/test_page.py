import dataclasses

import numpy as np
import pytest
from clip_making import MODEL, SETTINGS, gmr, read
from report_inputs import sections

from centroidal_ros.analysis.history import BodyHistory
from centroidal_ros.analysis.report.motion import MAX_BUCKETS, MAX_POSES, Envelope, EveryNth, Motion
from centroidal_ros.analysis.report.recordings import write_report
from centroidal_ros.analysis.run import RecordingLog
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.cli.main import main
from centroidal_ros.core.health import Health
from centroidal_ros.errors import CentroidalError
from centroidal_ros.robot.offline import smooth_robot


@pytest.fixture(scope="module")
def hop():
    (series,) = smooth_robot(SETTINGS, MODEL, read(gmr()).tracks(), Health())
    return series


def motion_of(path, chunks):
    history, motion = BodyHistory(), Motion()
    for series in chunks:
        history.add(series)
        motion.add(series)
    write_report(path, [(Summary("hop", history, RecordingLog()), motion)], {})
    return sections(path)[0]["motion"]


def test_thinning_does_not_depend_on_the_chunks_and_keeps_peaks():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    values[1234], values[::7, 1] = 50.0, np.nan
    results = []
    for chunks in (1, 37):
        envelope, rows = Envelope(100), EveryNth(100)
        for chunk in np.array_split(values, chunks):
            envelope.add(chunk)
            rows.add({"values": chunk[rows.select(len(chunk))]})
        results.append(envelope.curves())
        np.testing.assert_array_equal(rows.rows["values"], values[::64])
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0].max(axis=0), (50.0, 50.0))
    np.testing.assert_array_equal(results[0].min(axis=0), np.nanmin(values, axis=0))


def test_the_page_holds_the_motion(hop, tmp_path):
    poses = motion_of(tmp_path / "x.html", [hop])["poses"]
    np.testing.assert_allclose(poses["com"], 1000 * hop.com, atol=0.5)
    np.testing.assert_allclose(poses["xcom"], 1000 * (hop.xcom - hop.com[:, :2]), atol=0.5)
    assert len(poses["support"][0]) >= 4
    assert (poses["support"][112], poses["zmp"][112]) == ([], [None, None])  # in flight
    axes = np.array(poses["ellipsoid"][0]) / 1000
    spread = hop.mass * axes.T @ axes / 5
    np.testing.assert_allclose(np.trace(spread) * np.eye(3) - spread, hop.inertia[0], atol=0.01)


def test_a_long_looping_recording_stays_small(hop, tmp_path):
    loops = (dataclasses.replace(hop, force=hop.force * (1 + 4 * (n == 17))) for n in range(40))
    motion = motion_of(tmp_path / "x.html", loops)
    assert len(motion["poses"]["time"]) <= MAX_POSES
    assert len(motion["time"]) <= 2 * MAX_BUCKETS
    assert (np.diff(motion["time"]) >= 0).all()
    (vertical,) = (plot["curves"][0] for plot in motion["plots"] if plot["key"] == "vertical")
    assert max(vertical["values"]) == pytest.approx(
        500 * hop.force[:, 2].max() / hop.weight, abs=0.01
    )


def section_of(path, *arguments):
    assert main(["analyze", *map(str, arguments), "--report", str(path)]) == 0
    return sections(path)[0]


def test_the_plates_are_drawn_and_marked_only_where_they_carry_the_body(data, tmp_path):
    section = section_of(tmp_path / "x.html", data / "lab/walk_qualisys/Qualisys.c3d", "--mass", 66)
    motion = section["motion"]
    (measured,) = (plot["curves"][1] for plot in motion["plots"] if plot["key"] == "vertical")
    drawn = [value for value in measured["values"] if value is not None]
    assert min(drawn) > 50 and len(drawn) == sum(motion["compared"]) < len(motion["time"])
    assert any(f"in the {len(drawn)} instants" in each["text"] for each in section["findings"])


def test_a_robot_s_feet_bear_its_weight_over_the_whole_stride(tmp_path):
    gait = section_of(tmp_path / "x.html", "demo:robot")["gait"]
    (plot,) = (p for p in gait["bouts"][gait["first"]]["plots"] if p["key"] == "foot_force.up")
    means = np.array([curve["mean"] for curve in plot["curves"]], dtype=float)
    assert means.mean(axis=1) == pytest.approx([50, 50], abs=6)


def test_a_report_replaces_an_earlier_one_but_no_other_page(hop, tmp_path):
    for _ in range(2):
        motion_of(tmp_path / "x.html", [hop])
    (tmp_path / "x.html").write_text("<!doctype html><p>Mine")
    with pytest.raises(CentroidalError):
        motion_of(tmp_path / "x.html", [hop])
    assert "Mine" in (tmp_path / "x.html").read_text()
