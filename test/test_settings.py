import pytest

from centroidal_ros.errors import SettingsError
from centroidal_ros.settings import Payload, Settings


def test_integers_count_as_floats_and_groups_are_gathered():
    settings = Settings.from_parameters(
        {
            "body_mass": 70,
            "ground_velocity": [-1, 0],
            "skeleton.person_id": 3,
            "payloads.bag.mass": 5,
            "payloads.bag.at": "left_wrist",
            "segments.left_shank.mass_fraction": 0.02,
            "use_sim_time": True,
        }
    )
    assert repr((settings.body_mass, settings.ground_velocity)) == "(70.0, (-1.0, 0.0))"
    assert settings.person_id == "3"
    assert settings.payloads == {"bag": Payload(5.0, "left_wrist")}
    assert settings.segments["left_shank"].mass_fraction == 0.02


def test_lag_defaults_to_the_kind_of_body():
    assert Settings(input="pose_array").lag_seconds == 0.1
    assert Settings(input="joint_states").lag_seconds == 0.0
    assert Settings(input="pose_array", lag=0.0).lag_seconds == 0.0


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"body_mas": 70}, "no parameter 'body_mas'.*'body_mass'"),
        ({"payloads.bag.mas": 1}, "Closest: 'payloads.bag.mass'"),
        ({"payloads.mass": 1}, r"payloads.<name>.mass"),
        ({"input": "posearray"}, "Closest: 'pose_array'"),
        ({"body_mass": -3}, "body_mass is -3.0 kg.*exceed 0"),
        ({"body_mass": "heavy"}, "has to be a number"),
        ({"body_mass": True}, "has to be a number"),
        ({"gravity": float("nan")}, "finite"),
        ({"ground_velocity": [1.0]}, "1 values.*needs 2"),
        ({"skeleton.keypoints": "left_hip"}, "list of names"),
        ({"skeleton.camera_pose": [0.0] * 7}, "norm 0"),
        ({"skeleton.layout": "coco17", "skeleton.keypoints": ["a"]}, "both set"),
        ({"foot.left.sole": [0.0] * 3}, "pairs"),
    ],
)
def test_bad_values_are_named(parameters, words):
    with pytest.raises(SettingsError, match=words):
        Settings.from_parameters(parameters)


def test_a_parameter_for_the_other_kind_of_body_is_named():
    given = {"wrench_cutoff": 5.0, "gait_prior": False}
    assert Settings.from_parameters(given | {"input": "pose_array"}).unused == ["wrench_cutoff"]
    assert Settings.from_parameters(given | {"input": "joint_states"}).unused == ["gait_prior"]
