"""Draws docs/images/gaits.png from two simulated runs.

python -m benchmarks.gait_picture BIPED.urdf QUADRUPED.urdf
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from centroidal_ros.control.closed_loop import run_trial
from centroidal_ros.control.plant import Plant
from centroidal_ros.control.simulation import mujoco
from centroidal_ros.control.trial import Trial

INK, COM, FORCE, GROUND = "#27374d", "#1f8fff", "#ff7a29", "#d5d9de"


def draw(axes, urdf: str, trial: Trial, speed: float, moments: list[float]) -> None:
    """From the side: the robot at those moments [s], its planned forces, and its CoM's path."""
    plant, path, ground = Plant.load(urdf), [], {}

    def watch(simulation, supervisor) -> None:
        model, data = simulation.model, simulation.data
        path.append(simulation.com[::2])
        for x in np.round(simulation.com[0] + np.array((-0.3, 0.3)), 2):  # under the near feet
            start, down = np.array((x, simulation.com[1] - 0.14, 0.031)), np.array((0, 0, -1.0))
            depth = mujoco.mj_ray(model, data, start, down, None, 1, -1, np.zeros(1, np.int32))
            ground[x] = 0.03 * (depth < 0.002)
        if (now := round(simulation.time_ns / 1e9, 3)) not in moments:
            return
        shade = 0.3 + 0.7 * (moments.index(now) + 1) / len(moments)
        bones = [data.xpos[[b, model.body_parentid[b]]] for b in range(2, plant.model.njoints)]
        corners = range(1, 1 + len(plant.corners))
        bones += [np.array((data.geom_xpos[g], data.xpos[model.geom_bodyid[g]])) for g in corners]
        for bone in bones:
            axes.plot(*bone.T[::2], color=INK, alpha=shade, lw=1.8, solid_capstyle="round")
        plan = supervisor.controller.solution
        for corner, force in zip(plan.corners, plan.forces / plant.weight, strict=True):
            axes.plot(*np.array((corner, corner + plant.height * force)).T[::2], color=FORCE)
        axes.plot(*path[-1], "o", color=COM, zorder=3)

    outcome = run_trial(plant, trial, "step", velocity=(speed, 0.0, 0.0), watch=watch)
    assert not outcome.fell, outcome
    axes.plot(*np.transpose(path), color=COM, lw=1)
    axes.fill_between(*np.transpose(sorted(ground.items())), -0.05, color=GROUND, step="mid", lw=0)
    axes.set(aspect="equal", ylim=(-0.05, 1.12))
    axes.axis("off")


def main() -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.1), width_ratios=(1.2, 2.5))
    push = Trial(task="step", noise=True, push=(25.0, 0.0), push_time=0.1, duration=3.2)
    draw(left, sys.argv[1], push, 0.0, [0.1, 0.35, 0.7, 3.2])
    left.set_title("A push of 25 N·s", fontsize=10)
    trot = Trial(task="walk", noise=True, base="imu", terrain="rough", duration=3.7)
    draw(right, sys.argv[2], trot, 0.6, [0.1, 1.5, 2.5, 3.6])
    right.set_title("A trot over rough ground, on the IMU and the legs alone", fontsize=10)
    for name, colour in (("centre of mass", COM), ("planned contact forces", FORCE)):
        right.plot([], [], color=colour, label=name)
    right.legend(loc="upper center", frameon=False, ncols=2, fontsize=9)
    figure.savefig("docs/images/gaits.png", dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    main()
