"""The plots over time: what each shows, and its curves."""

from collections.abc import Iterator
from typing import NamedTuple

from centroidal_ros.analysis.gait.stances import FeetTrack
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.trajectory import Trajectory


class Plot(NamedTuple):
    title: str
    unit: str
    digits: int  # after the point
    figure: str  # what it rests on, as in `Summary.doubts`
    note: str = ""


class Curve(NamedTuple):
    plot: str
    name: str
    colour: str | int  # a key of the script's colours, or a foot's number
    dashed: bool = False  # measured, where the solid curves are estimated


_TOTAL = "from the motion: contacts and any push together"
_NEAREST = "to the nearest edge of the points that touch; negative outside"
PLOTS = {
    "push": Plot("External force", "N", 1, "external_force", "what the feet do not explain"),
    "vertical": Plot("Vertical force", "% weight", 1, "vertical_load", _TOTAL),
    "horizontal": Plot("Horizontal force", "% weight", 1, "horizontal_load", _TOTAL),
    "feet": Plot("Vertical force on each foot", "% weight", 1, "gait"),
    "cop_x": Plot("Centre of pressure, x", "cm", 1, "zmp_margin", "from the CoM"),
    "cop_y": Plot("Centre of pressure, y", "cm", 1, "zmp_margin", "from the CoM"),
    "margins": Plot("Margin inside the support", "cm", 1, "xcom_margin", _NEAREST),
    "momentum": Plot("Angular momentum about the CoM", "kg m²/s", 3, "angular_momentum"),
    "height": Plot("CoM above the ground", "m", 3, "com_height"),
    "velocity": Plot("CoM velocity", "m/s", 3, "speed"),
    "clearance": Plot("Sole above the ground", "cm", 1, "com_height"),
}


def foot_label(name: str) -> str:
    return name.removesuffix("_link")


def curves(
    series: Trajectory, feet: FeetTrack, force: Array, cop: Array
) -> Iterator[tuple[Curve, Array]]:
    """Each with its values (N,). `force` (N, 3) [N] and `cop` (N, 2) [m] are measured, or NaN."""
    percent = 100 / series.weight
    load, measured_load = percent * series.force, percent * force
    yield Curve("vertical", "estimated", "force"), load[:, 2]
    yield Curve("vertical", "measured", "measured", True), measured_load[:, 2]
    for axis, name in enumerate("xy"):
        yield Curve("horizontal", name, name), load[:, axis]
        yield Curve("horizontal", f"{name} measured", name, True), measured_load[:, axis]
        plot, x = f"cop_{name}", series.com[:, axis]
        yield Curve(plot, "ZMP", "zmp"), 100 * (series.zmp[:, axis] - x)
        yield Curve(plot, "CoP estimate", "cop_estimate"), 100 * (series.cop_estimate[:, axis] - x)
        yield Curve(plot, "measured", "cop", True), 100 * (cop[:, axis] - x)
    for axis, name in enumerate("xyz"):
        yield Curve("push", name, name), series.external_wrench[:, axis]
        yield Curve("momentum", name, name), series.angular_momentum[:, axis]
        yield Curve("velocity", name, name), series.com_velocity[:, axis]
    for index, (name, colour) in enumerate((("XCoM", "xcom"), ("ZMP", "zmp"), ("CoM", "rest"))):
        yield Curve("margins", name, colour), 100 * series.margins[:, index]
    yield Curve("height", "CoM", "com"), series.com[:, 2] - series.ground.height
    for foot, name in enumerate(map(foot_label, feet.names)):
        yield Curve("feet", name, foot), percent * feet.forces[:, foot, 2]
        lowest = feet.soles[:, foot, :, 2].min(axis=1)
        yield Curve("clearance", name, foot), 100 * (lowest - series.ground.height)
