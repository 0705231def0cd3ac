"""The whole-body controller performs clips in MuJoCo."""

import json
import subprocess
import sys

import numpy as np
import pytest
from clip_making import MODEL, STEPS, gmr, rows, save, standing
from scipy.spatial.transform import Rotation

import centroidal_ros as cr
from centroidal_ros.clips.repair import performable
from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.plant import Plant, Reference
from centroidal_ros.control.trial import Trial
from centroidal_ros.demo.biped import URDF_PATH

PLANT = Plant.load()


def read(path, plant=PLANT):
    return Reference(plant, *performable(str(path), plant.robot))


def test_the_references_rates_are_its_derivatives(tmp_path):
    reference = read(save(tmp_path / "x.pkl", gmr(STEPS)))
    q, v, a, _ = zip(*(reference.at(1.203 + step) for step in (-1e-4, 0.0, 1e-4)), strict=True)
    np.testing.assert_allclose((q[2] - q[0])[7:] / 2e-4, v[1][6:], atol=1e-6)
    np.testing.assert_allclose((v[2] - v[0]) / 2e-4, a[1], atol=1e-6)
    assert np.abs(a[1]).max() > 1.0 and not reference.at(reference.duration)[1].any()


def test_a_clip_that_falls_is_performed_once_repaired(tmp_path):
    contacts = np.ones((150, 2))
    contacts[70:, 0] = 0.0
    lifted = standing(150)
    for joint, gain in (("hip_pitch", -0.4), ("knee", 0.8), ("ankle_pitch", -0.4)):
        rise = np.clip((np.arange(150) - 70) / 50, 0.0, 1.0)
        lifted["dof_pos"][:, MODEL.joint_names.index(f"left_{joint}")] += (
            gain * rise**2 * (3 - 2 * rise)
        )
    clip = save(tmp_path / "x.pkl", lifted | {"contacts": contacts})
    assert run_trial(PLANT, Trial(), clip=read(clip)).fell
    repaired = save(tmp_path / "y.pkl", cr.repair(clip, URDF_PATH)[0]["arrays"])
    outcome = run_trial(PLANT, Trial(), clip=read(repaired))
    assert not outcome.fell and outcome.time == pytest.approx(2.49, abs=0.01)
    assert outcome.joint_error < 0.05


def test_the_g1_jumps_on_one_foot(tmp_path, data):
    urdf = data / "clips/asap/robot.urdf"
    (entry,) = cr.repair(data / "repair/single_foot_jump_level1.pkl", urdf)
    plant, heights = Plant.load(str(urdf)), []
    clip = read(save(tmp_path / "x.pkl", entry["arrays"]), plant)

    def watch(simulation, _):
        heights.append(simulation.data.geom_xpos[1:9, 2].min())

    assert not run_trial(plant, Trial(), watch=watch, clip=clip).fell
    assert (np.array(heights) > 0.02).sum() / 200 > 0.35  # [s] in the air


def test_a_clip_on_the_floor_is_refused(tmp_path):
    fields = standing()
    fields["root_pos"][:, 2] = 0.08
    fields["root_rot"][:] = Rotation.from_euler("y", -90, degrees=True).as_quat()
    with pytest.raises(cr.CentroidalError, match="only soles touch"):
        read(save(tmp_path / "x.pkl", fields))


def test_the_demo_steps_on_the_nodes_topics(tmp_path):
    np.savetxt(tmp_path / "steps.csv", rows(gmr(STEPS)), delimiter=",")
    words = "demo", "track", "steps.csv", "--fps", "100", "--duration", "1.5", "--json", "out.json"
    command = [sys.executable, "-m", "centroidal_ros", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    outcome = json.loads((tmp_path / "out.json").read_text())
    assert not outcome["fell"] and outcome["hold_time"] < 0.05
    assert outcome["steps"] >= 1 and outcome["joint_error"] < 0.05
