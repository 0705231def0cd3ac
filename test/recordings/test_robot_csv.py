"""A robot's table whose IMU gives no orientation of its own."""

import numpy as np
import pytest
from recording_helpers import as_text, opened
from scipy.spatial.transform import Rotation

from centroidal_ros.demo.biped import URDF_PATH
from centroidal_ros.errors import InputError

BASE = Rotation.from_euler("xyz", (0.1, -0.2, 0.7))
MOUNT = Rotation.from_euler("xyz", (3.0, 0.4, -1.0))
IMU = """<link name="imu_link"/><joint name="imu_joint" type="fixed">
  <parent link="pelvis"/><child link="imu_link"/><origin rpy="3.0 0.4 -1.0"/></joint></robot>"""


def first_track(folder, **options):
    (folder / "robot.urdf").write_text(URDF_PATH.read_text().replace("</robot>", IMU))
    names = ["time", "left_knee.position", *(f"base.orientation.{axis}" for axis in "xyzw")]
    names += [f"imu.angular_velocity.{axis}" for axis in "xyz"]
    row = map(str, [0, 0, *BASE.as_quat(), 0, 0, 0])
    (folder / "state.csv").write_text(as_text([names, row]))
    parameters = {"urdf": str(folder / "robot.urdf")}
    return next(opened(folder / "state.csv", parameters=parameters, **options).tracks())


def test_the_bases_orientation_is_turned_by_the_imus_mount(tmp_path):
    track = first_track(tmp_path)
    assert track.imu_link == "imu_link"
    turned = Rotation.from_quat(track.imu_quat_xyzw[0])
    np.testing.assert_allclose(turned.as_matrix(), (BASE * MOUNT).as_matrix(), atol=1e-12)


def test_it_cannot_stand_in_for_an_imu_that_a_joint_moves(tmp_path):
    with pytest.raises(InputError, match="a joint moves 'left_thigh'"):
        first_track(tmp_path, imu_link="left_thigh")
