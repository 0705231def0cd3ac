import dataclasses
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from clip_making import MODEL, SETTINGS, gmr, read, save

from centroidal_ros.analysis.report import Report
from centroidal_ros.analysis.report.motion import MAX_BUCKETS, MAX_POSES
from centroidal_ros.analysis.report.thinning import Envelope, EveryNth
from centroidal_ros.cli.main import main
from centroidal_ros.core.health import Health
from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.robot.offline import smooth_robot

MARKUP = "</script><b id=injected>{{plotly}}</b>"


def sections(path):
    text = re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1]
    return json.loads(text)["sections"]


@pytest.fixture(scope="module")
def hop():
    (series,) = smooth_robot(SETTINGS, MODEL, read(gmr()).tracks(), Health())
    return series


@pytest.fixture(scope="module")
def audit_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    clips = save(folder / "x.pkl", {MARKUP: gmr(), "slow": {**gmr(), "fps": 80}})
    words = ["audit", clips, "--urdf", URDF_PATH, "--jobs", 1, "--report", folder / "x.html"]
    assert main(list(map(str, words))) == 0
    return folder / "x.html"


def test_thinning_does_not_depend_on_the_chunks_and_keeps_peaks():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    values[1234], values[::7, 1] = 50.0, np.nan
    results = []
    for chunks in (1, 37):
        envelope, rows = Envelope(100), EveryNth(100)
        for chunk in np.array_split(values, chunks):
            envelope.add(chunk)
            rows.add({"values": chunk})
        results.append(envelope.curves())
        np.testing.assert_array_equal(rows.rows["values"], values[::64])
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0].max(axis=0), (50.0, 50.0))
    np.testing.assert_array_equal(results[0].min(axis=0), np.nanmin(values, axis=0))


def test_the_page_holds_the_motion(hop, tmp_path):
    report = Report("hop")
    report.add(hop)
    report.write(tmp_path / "x.html", ["A finding."])
    (section,) = sections(tmp_path / "x.html")
    poses = section["motion"]["poses"]
    assert section["findings"] == [["note", "A finding."]]
    np.testing.assert_allclose(poses["com"], 1000 * hop.com[::2], atol=0.5)
    assert len(poses["support"][0]) >= 4
    assert (poses["support"][56], poses["zmp"][56]) == ([], [None, None])  # in flight
    shape = np.array(poses["ellipsoid"][0]) / 1000
    spread = hop.mass * shape @ shape.T / 5
    np.testing.assert_allclose(np.trace(spread) * np.eye(3) - spread, hop.inertia[0], atol=0.01)


def test_a_long_looping_recording_stays_small(hop, tmp_path):
    report = Report("long")
    for loop in range(200):
        report.add(dataclasses.replace(hop, force=hop.force * (5 if loop == 77 else 1)))
    report.write(tmp_path / "x.html", [])
    motion = sections(tmp_path / "x.html")[0]["motion"]
    assert len(motion["poses"]["time"]) <= MAX_POSES
    assert len(motion["time"]) <= 2 * MAX_BUCKETS
    assert (np.diff(motion["time"]) >= 0).all()
    peak = 5 * hop.force[:, 2].max() / hop.weight
    assert max(motion["plots"]["force"]["z"]) == pytest.approx(peak, abs=1e-3)
    assert (tmp_path / "x.html").stat().st_size < 10e6


def test_names_stay_text(audit_page, tmp_path):
    Report(MARKUP).write(tmp_path / "x.html", [MARKUP])
    for path in (audit_page, tmp_path / "x.html"):
        assert "<b id=injected" not in path.read_text("utf-8")
        assert sections(path)[0]["name"].removesuffix(" (x.pkl)") == MARKUP


def test_a_person(tmp_path):
    assert main(["analyze", "demo:human", "--report", str(tmp_path / "x.html")]) == 0
    assert {"force", "margins", "contact"} <= set(
        sections(tmp_path / "x.html")[0]["motion"]["plots"]
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_browser_draws_the_page(audit_page, tmp_path):
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(f"--user-data-dir={tmp_path}", "--enable-logging=stderr", "--dump-dom"),
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    browser = subprocess.run(
        ["chromium", *flags, audit_page.as_uri()], capture_output=True, text=True, timeout=300
    )
    page = re.sub(r"<script.*?</script>", "", browser.stdout, flags=re.DOTALL)
    assert "Uncaught" not in browser.stderr
    assert 'id="injected"' not in page
    assert "&lt;b id=injected&gt;" in page
    assert "Net contact force [body weights]" in page
    assert page.count("js-plotly-plot") >= 3
