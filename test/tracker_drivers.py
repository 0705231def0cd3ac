"""One motion, as each tracker's driver would publish it.

Orders, names and trees are written out here a second time, so that they check the layouts.
A motion is a list of (stamp [ns], {point: position in the world}); a lost point is NaN.
A driver yields (topic, message).
"""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from input_messages import (
    SPHERE_LIST,
    apply,
    edge,
    marker,
    marker_array,
    placement,
    pose_array,
    spheres,
    subscribed,
    tf_message,
    zed_body,
    zed_objects,
)
from scipy.spatial.transform import Rotation

from centroidal_ros.core.health import Health
from centroidal_ros.messages.fields import LINE_LIST
from centroidal_ros.messages.pipeline import Pipeline, configured_urdf
from centroidal_ros.settings import Settings

CONFIG = Path(__file__).parents[1] / "config" / "trackers"
# A camera 1 m up, 3 m from the origin and tilted 6° down, with x forward; then with y down.
CAMERA = placement((-3.0, 0.4, 1.0), (0.0, np.radians(6), -0.2))
OPTICAL = CAMERA @ placement(rpy=(-np.pi / 2, 0, -np.pi / 2))

# `l` and `r` are the sides; a dot is a point that the body model has no use for.
ORDERS = {
    "mediapipe": ". . . . . . . lear rear . . lshoulder rshoulder lelbow relbow lwrist rwrist "
    ". . . . . . lhip rhip lknee rknee lankle rankle lheel rheel ltoe rtoe",
    "coco17": ". . . lear rear lshoulder rshoulder lelbow relbow lwrist rwrist lhip rhip "
    "lknee rknee lankle rankle",
    "body25": ". . rshoulder relbow rwrist lshoulder lelbow lwrist . rhip rknee rankle "
    "lhip lknee lankle . . rear lear ltoe . lheel rtoe . rheel",
    "smpl24": ". lhip rhip . lknee rknee . lankle rankle . ltoe rtoe . . . head "
    "lshoulder rshoulder lelbow relbow lwrist rwrist . .",
    "kinect": ". . . . . lshoulder lelbow lwrist . . . . rshoulder relbow rwrist . . . "
    "lhip lknee lankle ltoe rhip rknee rankle rtoe head . . lear . rear",
    "zed18": ". . rshoulder relbow rwrist lshoulder lelbow lwrist rhip rknee rankle "
    "lhip lknee lankle . . rear lear",
    "zed38": ". . . . . . . . lear rear . . lshoulder rshoulder lelbow relbow lwrist rwrist "
    "lhip rhip lknee rknee lankle rankle ltoe rtoe . . lheel rheel . . . . . . . .",
}
ORDERS["halpe26"] = ORDERS["coco17"] + " . . . ltoe rtoe . . lheel rheel"
ORDERS["zed34"] = ORDERS["kinect"] + " lheel rheel"
_FACE = (
    "nose left_eye_inner left_eye left_eye_outer right_eye_inner right_eye right_eye_outer "
    "left_ear right_ear mouth_left mouth_right"
)
_PAIRS = "shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index"
MEDIAPIPE_NAMES = _FACE.split() + [
    f"{side}_{part}" for part in _PAIRS.split() for side in ("left", "right")
]


def motion_of(stamps_ns, names, positions):
    """From arrays with names such as `left_hip`. Without ears, they are put over the shoulders."""
    short = [
        n.replace("left_", "l").replace("right_", "r").replace("foot_index", "toe") for n in names
    ]
    motion = []
    for stamp_ns, row in zip(map(int, stamps_ns), positions, strict=True):
        points = dict(zip(short, row, strict=True))
        pelvis = (points["lhip"] + points["rhip"]) / 2
        neck = (points["lshoulder"] + points["rshoulder"]) / 2
        up = (neck - pelvis) / np.linalg.norm(neck - pelvis)
        for side in "lr":
            points.setdefault(
                side + "ear", neck + 0.2 * up + 0.4 * (points[side + "shoulder"] - neck)
            )
        # Suits and body models put the head's joint at the top of the spine, below the ears.
        head = (points["lear"] + points["rear"]) / 2 - 0.03 * up
        points |= {"pelvis": pelvis, "neck": neck, "head": head, ".": (pelvis + neck) / 2}
        motion.append((stamp_ns, points))
    return motion


def seen(tracker, points, camera):
    return apply(
        np.linalg.inv(camera), np.array([points[name] for name in ORDERS[tracker].split()])
    )


def as_pose_array(tracker, motion, camera=OPTICAL, missing=np.nan):
    yield "/tf_static", tf_message(edge(0, "world", "camera", camera))
    for stamp_ns, points in motion:
        keypoints = np.nan_to_num(seen(tracker, points, camera), nan=missing)
        yield "skeleton", pose_array(stamp_ns, "camera", keypoints)


def as_point_list(motion):
    yield "/tf_static", tf_message(edge(0, "world", "camera", OPTICAL))
    for stamp_ns, points in motion:
        keypoints = seen("mediapipe", points, OPTICAL)
        dots = marker(stamp_ns, "camera", 0, SPHERE_LIST, points=keypoints, ns="pose_landmarks")
        bones = marker(
            stamp_ns, "camera", 1, LINE_LIST, points=keypoints[11:17], ns="pose_skeleton"
        )
        yield "skeleton", marker_array([dots, bones])


def as_kinect(motion):
    """A bystander comes in at the tenth frame, and is listed first."""
    housing = placement((-3.0, 0.4, 1.0), (0, 0, -0.2))
    sensor = edge(0, "camera_base", "depth_camera_link", np.linalg.inv(housing) @ OPTICAL)
    yield "/tf_static", tf_message(edge(0, "world", "camera_base", housing), sensor)
    for index, (stamp_ns, points) in enumerate(motion):
        keypoints = seen("kinect", points, OPTICAL)
        markers = spheres(stamp_ns, "depth_camera_link", 3, keypoints)
        if index >= 10:
            markers[:0] = spheres(stamp_ns, "depth_camera_link", 1, keypoints + 1.0)
        yield "skeleton", marker_array(markers)


def as_zed(tracker, motion):
    yield "/tf_static", tf_message(edge(0, "world", "zed_left_camera_frame", CAMERA))
    for stamp_ns, points in motion:
        body = zed_body(0, seen(tracker, points, CAMERA))
        yield "skeleton", zed_objects(stamp_ns, "zed_left_camera_frame", [body])


def as_landmark_frames(motion):
    """Each landmark directly under the camera, in a message of its own; lost ones are not sent."""
    camera = "camera_depth_optical_frame"
    yield "/tf_static", tf_message(edge(0, "world", camera, OPTICAL))
    for stamp_ns, points in motion:
        for name, point in zip(MEDIAPIPE_NAMES, seen("mediapipe", points, OPTICAL), strict=True):
            if np.isfinite(point).all():
                yield "/tf", tf_message(edge(stamp_ns, camera, f"landmark/{name}", point))


def _chain(parent, *links):
    """{frame: (parent, point)} from `frame:point` entries."""
    frames = [parent, *(link.split(":")[0] for link in links)]
    return {
        child: (above, link.split(":")[1])
        for (above, child), link in zip(itertools.pairwise(frames), links, strict=True)
    }


XSENS = _chain(None, "pelvis:pelvis", "l5:.", "l3:.", "t12:.", "t8:.", "neck:neck", "head:head")
ROS4HRI = _chain(None, "body:pelvis", "waist:pelvis", "torso:neck", "r_head:neck", "head:head")
for side, s in (("left", "l"), ("right", "r")):
    arm = "shoulder:neck", f"upper_arm:{s}shoulder", f"forearm:{s}elbow", f"hand:{s}wrist"
    leg = f"upper_leg:{s}hip", f"lower_leg:{s}knee", f"foot:{s}ankle", f"toe:{s}toe"
    XSENS |= _chain("t8", *(f"{side}_{link}" for link in arm))
    XSENS |= _chain("pelvis", *(f"{side}_{link}" for link in leg))
    for parent, parts in (("torso", "shoulder elbow wrist"), ("body", "hip knee ankle")):
        first, *_ = parts.split()
        links = (f"{s}_{part}:{s}{part}" for part in parts.split())
        ROS4HRI |= _chain(parent, f"{s}_y_{first}:{s}{first}", *links)
FIXED = [f"{side}_{part}" for side in "lr" for part in ("wrist", "ankle")]


def _poses(tree, points, rng):
    """Each frame in the world, turned at random, as only its origin may count."""
    return {
        frame: placement(points[point], rng.uniform(-1.5, 1.5, 3))
        for frame, (_, point) in tree.items()
    }


def as_xsens(motion, model="skeleton"):
    """One transform per message, in the order of a hash map; a lost segment is not sent."""
    rng = np.random.default_rng(0)
    order = rng.permutation(list(XSENS))
    for stamp_ns, points in motion:
        poses = _poses(XSENS, points, rng) | {None: np.eye(4)}
        for frame in order:
            parent = XSENS[frame][0]
            if np.isfinite(poses[parent] + poses[frame]).all():
                pose = np.linalg.inv(poses[parent]) @ poses[frame]
                above = f"{model}_{parent}" if parent else "world"
                yield "/tf", tf_message(edge(stamp_ns, above, f"{model}_{frame}", pose))


def as_ros4hri(motion, person="kqzvb"):
    """The detector sends the root, and a robot_state_publisher the joints, some of them fixed."""
    rng = np.random.default_rng(0)
    fixtures = [edge(0, "world", "camera", OPTICAL)]
    for frame in FIXED:
        parent, point = ROS4HRI[frame]
        length = np.nanmean([np.linalg.norm(p[point] - p[ROS4HRI[parent][1]]) for _, p in motion])
        fixtures.append(edge(0, f"{parent}_{person}", f"{frame}_{person}", (0, 0, -length)))
    yield "/tf_static", tf_message(*fixtures)
    for stamp_ns, points in motion:
        poses = _poses(ROS4HRI, points, rng)
        for frame in FIXED:
            parent = poses[ROS4HRI[frame][0]]
            bone = parent[:3, 3] - poses[frame][:3, 3]
            axis = np.cross((0, 0, 1), bone)
            angle = np.arctan2(np.linalg.norm(axis), bone[2])
            turn = Rotation.from_rotvec(angle * axis / max(np.linalg.norm(axis), 1e-12))
            parent[:3, :3] = turn.as_matrix()
        root = np.linalg.inv(OPTICAL) @ poses["body"]
        yield "/tf", tf_message(edge(stamp_ns, "camera", f"body_{person}", root))
        joints = (
            edge(
                stamp_ns,
                f"{parent}_{person}",
                f"{frame}_{person}",
                np.linalg.inv(poses[parent]) @ poses[frame],
            )
            for frame, (parent, _) in ROS4HRI.items()
            if parent and frame not in FIXED
        )
        yield "/tf", tf_message(*joints)


Y_UP = placement(rpy=(np.pi / 2, 0, 0))
DRIVERS = {
    "mediapipe": partial(as_pose_array, "mediapipe"),
    "mediapipe_list": as_point_list,
    "mediapipe_tf": as_landmark_frames,
    "coco17": partial(as_pose_array, "coco17", camera=CAMERA),
    "halpe26": partial(as_pose_array, "halpe26", camera=Y_UP),
    "body25": partial(as_pose_array, "body25", missing=0.0),
    "smpl24": partial(as_pose_array, "smpl24", camera=Y_UP),
    "kinect": as_kinect,
    **{name: partial(as_zed, name) for name in ("zed18", "zed34", "zed38")},
    "xsens": as_xsens,
    "ros4hri": as_ros4hri,
}


def parameters_of(driver):
    """The shipped parameter file, by ROS names, with what a user has to add."""
    text = (CONFIG / f"{driver.removesuffix('_list')}.yaml").read_text()
    parameters = yaml.safe_load(text)["/**"]["ros__parameters"]
    parameters |= {f"skeleton.{key}": value for key, value in parameters.pop("skeleton").items()}
    if driver.endswith("_list"):
        parameters["input"] = "marker_array"
    return parameters | {"body_mass": 70.0, "world_frame": "world"}


def states_of(parameters, messages, log=print):
    """What the node's pipeline makes of (topic, message) pairs, and its complaints."""
    health = Health(log)
    settings = Settings.from_parameters(parameters)
    pipeline = Pipeline(settings, health, configured_urdf(settings))
    topics = subscribed(pipeline.intake).topics
    heard = (each for each in messages if each[0] in topics)
    return [state for each in heard for state in pipeline.receive(*each)], health
