"""The simulated G1 as a robot CSV, with foot sensors made from its true contact wrench."""

import numpy as np
import pinocchio as pin
from robot_data import table, vector

FEET = ("left_ankle_roll_link", "right_ankle_roll_link")


def write_sensed_g1(folder, path):
    """Writes to `path`, and gives the times (N,) and the true push (N, 3)."""
    state, truth = table(folder / "state.csv"), table(folder / "truth.csv")
    model = pin.buildModelFromUrdf(str(folder / "robot.urdf"), pin.JointModelFreeFlyer())
    data = model.createData()
    poses = np.column_stack((
        vector(state, "base.position"), vector(state, "base.orientation", "xyzw"),
        *(state[f"{joint}.position"] for joint in model.names[2:]),
    ))  # fmt: skip
    force, moment, com = (vector(truth, n) for n in ("contact_force", "contact_moment", "com"))
    wrenches = np.empty((len(poses), len(FEET), 6))
    for row, q in enumerate(poses):
        pin.framesForwardKinematics(model, data, q)
        half = pin.SE3(np.eye(3), com[row]).act(pin.Force(force[row] / 2, moment[row] / 2))
        wrenches[row] = [data.oMf[model.getFrameId(foot)].actInv(half).vector for foot in FEET]
    names = [*state, *(f"{foot}.{kind}{axis}" for foot in FEET for kind in "ft" for axis in "xyz")]
    values = np.column_stack((*state.values(), wrenches.reshape(len(poses), -1)))
    np.savetxt(path, values, "%.9g", ",", header=",".join(names), comments="")
    return truth["time"], vector(truth, "push_force")
