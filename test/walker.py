"""A linear inverted pendulum on two box feet, whose margins of stability are known in closed form.

It is a robot with all of its mass in the trunk, and each foot on three sliding joints.
The offsets of the XCoM are those of Hof 2008.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

HEIGHT, OMEGA = 0.9, (9.81 / 0.9) ** 0.5
SOLE = 0.24, 0.1  # [m] long and wide
SIDES = {"left": 1, "right": -1}


def _link(name, mass, inertia, more=""):
    moments = " ".join(f'i{a}{a}="{inertia}"' for a in "xyz")
    return (
        f'<link name="{name}"><inertial><mass value="{mass}"/>'
        f'<inertia {moments} ixy="0" ixz="0" iyz="0"/></inertial>{more}</link>'
    )


def _leg(side):
    box = f'<origin xyz="0 0 0.01"/><geometry><box size="{SOLE[0]} {SOLE[1]} 0.02"/></geometry>'
    links = ["trunk", f"{side}_a", f"{side}_b", f"{side}_foot"]
    text = ""
    for axis, parent, child in zip(range(3), links, links[1:], strict=False):
        origin = f"0 {0.1 * SIDES[side]} {-HEIGHT}" if axis == 2 else "0 0 0"
        text += _link(child, 1e-4, 1e-8, f"<collision>{box}</collision>" * (axis == 2))
        text += (
            f'<joint name="{side}_{"xyz"[axis]}" type="prismatic"><parent link="{parent}"/>'
            f'<child link="{child}"/><origin xyz="{origin}"/>'
            f'<axis xyz="{" ".join(map(str, np.eye(3)[axis]))}"/>'
            '<limit lower="-2" upper="2" effort="1" velocity="99"/></joint>'
        )
    return text


URDF = f'<robot name="walker">{_link("trunk", 60, 3)}{_leg("left")}{_leg("right")}</robot>'


def _ease(u):
    u = np.clip(u, 0.0, 1.0)
    return u**3 * (10 - 15 * u + 6 * u**2)


@dataclass
class Walker:
    """Step n lands at n × `time`, on the left if n is even. Positions are ahead, then left."""

    length: float = 0.6
    width: float = 0.16
    time: float = 0.55
    heading: float = 0.0  # [rad]
    belt: float = 0.0  # [m/s] backwards
    duty: float = 0.6

    def footprint(self, step):
        return np.stack((step * self.length, (0.5 - step % 2) * self.width), axis=-1)

    def xcom(self, t):
        step = np.floor(t / self.time)
        growth = np.exp(OMEGA * self.time)
        offset = np.stack(
            (
                0 * step + self.length / (growth - 1),
                (2 * (step % 2) - 1) * self.width / (growth + 1),
            ),
            axis=-1,
        )
        return self.footprint(step) + offset * np.exp(OMEGA * (t - step * self.time))[..., None]

    def com(self, t):
        step = np.floor(t / self.time)
        phase, half = OMEGA * (t - (step + 0.5) * self.time), OMEGA * self.time / 2
        ahead = self.length / 2 * np.sinh(phase) / np.sinh(half)
        aside = (step % 2 - 0.5) * self.width * np.cosh(phase) / np.cosh(half)
        return self.footprint(step) + np.stack((ahead, aside), axis=-1)

    def foot(self, t, first):
        """(N, 3). It comes straight down at the last, so its place is certain."""
        strides, phase = np.divmod(t / (2 * self.time) - first / 2, 1.0)
        swing = (phase - self.duty) / (1 - self.duty)
        place = self.footprint(2 * strides + first)
        place[:, 0] += 2 * self.length * _ease((swing - 0.04) / 0.92)
        return np.column_stack((place, 0.12 * np.sin(np.pi * np.maximum(swing, 0.0))))

    def write(self, folder, duration=6.0, rate=200, start=0.0, without=(0, 0)):
        """The arguments for `analyze`. The rows between the times `without` are left out."""
        t = np.arange(round(duration * rate)) / rate + 0.2
        t = t[(t <= without[0]) | (t >= without[1])]
        turn = Rotation.from_euler("z", self.heading)

        def trunk(t):
            return np.column_stack((self.com(t), 0 * t + HEIGHT))

        def rate_of(motion):
            return (motion(t + 1e-6) - motion(t - 1e-6)) / 2e-6

        belt = np.array((self.belt, 0.0, 0.0))
        columns = {"time": start + t}
        for name, axes, values in (
            ("position", "xyz", turn.apply(trunk(t) - np.outer(t, belt))),
            ("orientation", "xyzw", np.tile(turn.as_quat(), (len(t), 1))),
            ("linear_velocity", "xyz", rate_of(trunk) - belt),
            ("angular_velocity", "xyz", np.zeros((len(t), 3))),
        ):
            columns |= {f"base.{name}.{a}": each for a, each in zip(axes, values.T, strict=True)}
        for first, (side, sign) in enumerate(SIDES.items()):

            def leg(t, first=first, sign=sign):
                return self.foot(t, first) - trunk(t) - (0.0, 0.1 * sign, -HEIGHT)

            for kind, values in (("position", leg(t)), ("velocity", rate_of(leg))):
                columns |= {f"{side}_{a}.{kind}": v for a, v in zip("xyz", values.T, strict=True)}
        table, urdf = folder / "walker.csv", folder / "walker.urdf"
        np.savetxt(
            table,
            np.transpose([*columns.values()]),
            "%.9f",
            ",",
            header=",".join(columns),
            comments="",
        )
        urdf.write_text(URDF)
        return table, "--urdf", urdf
