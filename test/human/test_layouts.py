import numpy as np
import pytest
from people import KEYPOINTS, at, estimate, performing, settings, track

from centroidal_ros.errors import SettingsError
from centroidal_ros.human.inputs.layouts import ESSENTIAL, Layout, layout_names, load_layout

# Where each tracker has the right hip, shoulder, ankle and toe, from its own documentation.
INDICES = {
    "mediapipe33": (24, 12, 28, 32),
    "coco17": (12, 6, 16, None),
    "halpe26": (12, 6, 16, 21),
    "body25": (9, 2, 11, 22),
    "kinect25": (16, 8, 18, 19),
    "kinect32": (22, 12, 24, 25),
    "zed18": (8, 2, 10, None),
    "zed34": (22, 12, 24, 25),
    "zed38": (19, 13, 23, 25),
    "xsens23": (15, 8, 17, 18),
    "smpl24": (2, 17, 8, 11),
    "ros4hri": (13, 10, 15, None),
}


def named(name):
    return load_layout(settings(skeleton__layout=name))


@pytest.mark.parametrize("name", layout_names())
def test_built_in_layouts_point_at_the_right_keypoints(name):
    layout = named(name)
    found = [
        layout.sources.get(f"right_{p}", (None,))[0] for p in ("hip", "shoulder", "ankle", "toe")
    ]
    assert tuple(found) == INDICES[name]
    assert name == "ros4hri" or len(layout.names) == int(name[-2:])
    assert Layout.from_names(layout.names) == layout


def test_spelling_is_forgiven():
    assert named("COCO-17") == named("coco17")
    assert named("BODY_25") == named("body25")
    names = ["LHip", "Right Hip", "SHOULDER_LEFT", "r.shoulder", "knee_l", "RightKnee", "temple"]
    layout = Layout.from_names([*names, "lankle", "right-ankle"])
    assert [layout.sources[point][0] for point in ESSENTIAL] == [0, 1, 2, 3, 4, 5, 7, 8]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({}, "Set skeleton.layout"),
        ({"skeleton__layout": "kinect23"}, "Closest: 'kinect32'"),
        ({"skeleton__layout": "nowhere.yaml"}, "Cannot read nowhere.yaml"),
        ({"skeleton__keypoints": ESSENTIAL[:-1]}, "lack right_ankle"),
        ({"skeleton__keypoints": [*ESSENTIAL, "LHip"]}, "'left_hip' and 'LHip'"),
    ],
)
def test_bad_layouts_are_refused(parameters, words):
    with pytest.raises(SettingsError, match=words):
        load_layout(settings(**parameters))


def test_users_can_add_a_layout(tmp_path):
    path = tmp_path / "mine.yaml"
    text = f"keypoints: [a, b, {', '.join(ESSENTIAL[1:])}]\npoints:\n  left_hip: [a, b]\n"
    path.write_text(text)
    assert named(str(path)).sources["left_hip"] == (0, 1)
    for wrong, words in ("left_hipp:", "Closest: 'left_hip'"), ("left_hip: c #", "no keypoint 'c'"):
        path.write_text(text.replace("left_hip:", wrong))
        with pytest.raises(SettingsError, match=words):
            named(str(path))


@pytest.mark.parametrize("name", layout_names())
def test_one_motion_gives_one_com_in_every_layout(name, live):
    motion, layout = performing(3.5, 12.0, every=4), named(name)
    sent = np.full((len(motion), len(layout.names), 3), 9.0)
    ears = motion[:, [at("left_ear"), at("right_ear")]]
    for point, indices in layout.sources.items():
        if point in KEYPOINTS:
            sent[:, indices[0]] = motion[:, at(point)]
        else:
            sent[:, indices] = ears if len(indices) == 2 else ears.mean(axis=1, keepdims=True)
    ours, theirs = estimate(track(motion, 15), live), estimate(track(sent, 15), live, layout)
    limit = 0.02 if "head" not in layout.sources else 0.005 if len(layout.sources) < 17 else 0.001
    assert np.linalg.norm(ours.com - theirs.com, axis=1).max() < limit


def test_hips_shoulders_knees_and_ankles_are_enough(live):
    motion = performing(0.0, 5.0)
    whole = estimate(track(motion), live)
    bare = estimate(track(motion[:, :8]), live, Layout.from_names(KEYPOINTS[:8]))
    assert np.linalg.norm(whole.com - bare.com, axis=1).max() < 0.01
    assert np.allclose(bare.inertia[:, 0, 0], whole.inertia[:, 0, 0], rtol=0.05)
    assert 0.75 < bare.health.figures["observed mass share"] < 0.9
    assert whole.health.figures["observed mass share"] == pytest.approx(1.0)
