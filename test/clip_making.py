"""Clips of the demo biped in each writer's format, with a known fault where a test wants one."""

import functools
import pickle

import numpy as np
import pinocchio as pin
from scipy.spatial.transform import Rotation

from centroidal_ros.clips.audit import Audit
from centroidal_ros.demo.biped import RATE, URDF_PATH, biped_track
from centroidal_ros.recordings.clips.files import Entry, open_clip_file
from centroidal_ros.recordings.clips.recording import read_clip
from centroidal_ros.recordings.recording import ClipOptions
from centroidal_ros.robot.model.robot_model import RobotModel
from centroidal_ros.settings import Settings

FPS = 100
SETTINGS = Settings(input="joint_states")
MODEL = RobotModel(URDF_PATH.read_text(), SETTINGS)
HEADING = Rotation.from_euler("z", 0.7)  # so that the two quaternion orders differ plainly
STEPS = (5.5, 9.0)  # [s] of the demo motion


def gmr(span=None):
    """A flat dictionary, as GMR writes: a hop, or a `span` of the demo motion."""
    if span is None:
        position, joints = _hop()
    else:
        track = biped_track()
        frames = slice(round(span[0] * RATE), round(span[1] * RATE), RATE // FPS)
        columns = [track.joint_names.index(name) for name in MODEL.joint_names]
        position, joints = track.base_position[frames], track.joint_position[frames][:, columns]
    return {
        "fps": FPS,
        "root_pos": HEADING.apply(position),
        "root_rot": np.tile(HEADING.as_quat(), (len(joints), 1)),
        "dof_pos": joints.copy(),
    }


@functools.cache
def _hop():
    """250 frames. From 1.0 to 1.24 s the body is rigid and falls freely."""
    bends = np.linspace(1.2, 0.3, 2000)
    gains = {"hip_pitch": -1.0, "knee": 2.0, "ankle_pitch": -1.0}
    per_bend = [gains.get(name.partition("_")[2], 0.0) for name in MODEL.joint_names]
    data, foot = MODEL.pinocchio.createData(), MODEL.feet[0]
    roots, heights = [], []
    for bend in bends:
        q = MODEL.configuration(np.eye(7)[6], bend * np.array(per_bend))
        pin.framesForwardKinematics(MODEL.pinocchio, data, q)
        roots.append(-data.oMf[MODEL.frames[foot.link]].act(foot.sole[0]))
        heights.append(pin.centerOfMass(MODEL.pinocchio, data, q)[2] + roots[-1][2])
    from_apex, speed, push = np.abs(np.arange(250) / FPS - 1.12), 0.12 * 9.81, 0.7
    phase = np.clip((from_apex - 0.12) / push, 0.0, 1.0)
    height = heights[-100] - speed * push * phase * (1 - phase) ** 2
    position = np.column_stack([np.interp(height, heights, axis) for axis in np.transpose(roots)])
    position[:, 2] += np.maximum(9.81 / 2 * (0.12**2 - from_apex**2), 0.0)
    return position, np.outer(np.interp(height, heights, bends), per_bend)


def standing(frames=100):
    first = gmr((0.0, 0.01))
    return {key: value if key == "fps" else value.repeat(frames, 0) for key, value in first.items()}


def phc(flat=None):
    """One entry of a PHC-family dictionary, with everything that can be cross-checked."""
    flat = flat or gmr()
    axes = {joint.name: joint.axis for joint in MODEL.description.joints.values()}
    turns = flat["dof_pos"][..., None] * [axes[name] for name in MODEL.joint_names]
    root = Rotation.from_quat(flat["root_rot"]).as_rotvec()
    return {
        "root_trans_offset": flat["root_pos"],
        "root_rot": flat["root_rot"],
        "dof": flat["dof_pos"],
        "dof_vel": np.gradient(flat["dof_pos"], axis=0) * flat["fps"],
        "pose_aa": np.concatenate((root[:, None], turns), axis=1),
        "com_pos": np.array([data.com[0].copy() for data in _kinematics(flat)]),
        "total_mass": MODEL.mass,
        "fps": flat["fps"],
    }


def beyond_mimic(joint_names, flat=None):
    """The arrays of a BeyondMimic npz whose joints are in this order."""
    flat = flat or gmr()
    bodies = [MODEL.pinocchio.getJointId(name) for name in ("root_joint", *joint_names)]
    poses = np.array(
        [[pin.SE3ToXYZQUAT(d.oMi[body]) for body in bodies] for d in _kinematics(flat)]
    )
    joints = flat["dof_pos"][:, [MODEL.joint_names.index(name) for name in joint_names]]
    return {
        "fps": np.array([flat["fps"]]),
        "joint_pos": joints.astype(np.float32),
        "joint_vel": (np.gradient(joints, axis=0) * flat["fps"]).astype(np.float32),
        "body_pos_w": poses[..., :3].astype(np.float32),
        "body_quat_w": poses[..., [6, 3, 4, 5]].astype(np.float32),
    }


def from_mujoco(flat=None):
    """The same as MuJoCo has it: qpos, qvel, and the world as the first body."""
    fields = beyond_mimic(MODEL.joint_names, flat)
    root = fields["body_pos_w"][:, 0], fields["body_quat_w"][:, 0]
    return {
        "fps": fields["fps"],
        "joint_pos": np.hstack((*root, fields["joint_pos"])),
        "joint_vel": np.pad(fields["joint_vel"], ((0, 0), (6, 0))),
        "body_pos_w": np.insert(fields["body_pos_w"], 0, 0.0, axis=1),
        "body_quat_w": np.insert(fields["body_quat_w"], 0, (1.0, 0.0, 0.0, 0.0), axis=1),
    }


def isaac_amp(flat):
    """Bodies are named, and in no usual order."""
    fields, links = beyond_mimic(MODEL.joint_names, flat), MODEL.description.joints
    children = {joint.name: link for link, joint in links.items()}
    positions = fields["body_pos_w"][:, ::-1]
    return {
        "fps": np.array(flat["fps"]),
        "dof_names": np.array(MODEL.joint_names),
        "body_names": np.array([MODEL.root_link, *map(children.get, MODEL.joint_names)][::-1]),
        "dof_positions": fields["joint_pos"],
        "dof_velocities": fields["joint_vel"],
        "body_positions": positions,
        "body_rotations": fields["body_quat_w"][:, ::-1],
        "body_linear_velocities": np.gradient(positions, axis=0) * flat["fps"],
    }


def qpos(flat, quaternion_first, *more):
    root = flat["root_pos"], np.roll(flat["root_rot"], 1, axis=1)
    columns = *root[:: -1 if quaternion_first else 1], flat["dof_pos"]
    return {
        "fps": flat["fps"],
        "qpos": np.hstack((*columns, *(np.tile(each, (len(root[0]), 1)) for each in more))),
    }


def phuma(flat):
    renamed = {"root_pos": "root_trans", "root_rot": "root_ori"}
    return {renamed.get(key, key): value for key, value in flat.items()}


def with_local_values(flat):
    """GMR's `local_body_pos`, and a velocity in the root's axes."""
    origin = {"root_pos": 0 * flat["root_pos"], "root_rot": np.eye(4)[[3] * len(flat["root_pos"])]}
    velocity = np.gradient(flat["root_pos"], axis=0) * flat["fps"]
    return flat | {
        "local_body_pos": beyond_mimic(MODEL.joint_names, flat | origin)["body_pos_w"],
        "root_lin_vel": Rotation.from_quat(flat["root_rot"]).inv().apply(velocity),
    }


FORMS = {
    "phc.pkl": lambda flat: {"hop": phc(flat)},
    "gmr.pkl": with_local_values,
    "beyond_mimic.npz": lambda flat: beyond_mimic(MODEL.joint_names, flat),
    "amp.npz": isaac_amp,
    "holosoma.npz": lambda flat: qpos(flat, False),
    "omniretarget.npz": lambda flat: qpos(flat, True),
    "omniretarget_with_object.npz": lambda flat: qpos(flat, True, (1.0, 0, 0, 0, 2.0, 0, 0.2)),
    "phuma.npy": phuma,
    "lafan.csv": lambda flat: rows(flat),
}


def save_as(folder, form, flat):
    """One of FORMS, written by the library that its writer uses."""
    path, content = folder / form, FORMS[form](flat)
    write = {
        ".pkl": save,
        ".npy": np.save,
        ".npz": lambda *_: np.savez(path, **content),
        ".csv": functools.partial(np.savetxt, delimiter=","),
    }
    write[path.suffix](path, content)
    return path


def rows(flat):
    return np.hstack([flat[key] for key in ("root_pos", "root_rot", "dof_pos")])


def save(path, content):
    path.write_bytes(pickle.dumps(content))
    return path


def read_clips(path, model, options=None):
    entries = open_clip_file(path).entries()
    return [read_clip(path, entry, model, options or ClipOptions()) for entry in entries]


def read(fields, **options):
    return read_clip(
        URDF_PATH.with_name("x.pkl"), Entry("x", fields, None), MODEL, ClipOptions(**options)
    )


def audit(fields, settings=SETTINGS):
    return Audit(read(fields), MODEL, settings)


@functools.cache
def model_of(path):
    return RobotModel(path.read_text(), SETTINGS)


def _kinematics(flat):
    data = MODEL.pinocchio.createData()
    for row in rows(flat):
        pin.centerOfMass(MODEL.pinocchio, data, MODEL.configuration(row[:7], row[7:]))
        yield data
