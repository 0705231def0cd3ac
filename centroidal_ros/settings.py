"""Every parameter, declared once for the node and for `analyze`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from centroidal_ros.core.ellipsoid import SCALINGS
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.parameter import Parameter

SKELETON_INPUTS = ("pose_array", "marker_array", "tf", "zed")
ROBOT_INPUTS = ("joint_states", "unitree")
INPUTS = (*ROBOT_INPUTS, *SKELETON_INPUTS)
EVERYONE = "all"  # as skeleton.person_id
BASES = ("odometry", "tf", "imu", "fixed")
_KINDS: dict[Any, str] = {float: "number", str: "text", bool: "flag"}  # of a parameter, by its type
_KINDS |= {tuple[float, ...]: "numbers", tuple[str, ...]: "texts"}


def _declare(default: Any, meaning: str, **rules: Any) -> Any:
    """A field that is a `Parameter`. Its `name` and `kind` are the field's, unless `rules` say."""
    return field(default=default, metadata={"meaning": meaning, **rules})


# fmt: off
@dataclass(frozen=True)
class SegmentOverride:
    """Replaces entries of the segment table. None keeps the table's."""

    mass_fraction: float | None = _declare(
        None, "Share of body mass", least=0.0, most=1.0, live=True)
    com_fraction: float | None = _declare(
        None, "CoM along the segment, from its first end", least=-1.0, most=2.0, live=True)
    gyration_radii: tuple[float, ...] | None = _declare(
        None, "Sagittal, transverse and longitudinal radii, as shares of the length",
        length=3, least=0.0, most=2.0, live=True)


@dataclass(frozen=True)
class Payload:
    """A carried point mass."""

    mass: float = _declare(0.0, "Carried mass", unit="kg", least=0.0, live=True)
    at: str = _declare("", "The keypoint or link that carries it", live=True)


@dataclass(frozen=True)
class SiteSettings:
    """A further point that may bear the body, such as a cane's tip."""

    at: str = _declare("", "The keypoint or link that it is on")
    offset: tuple[float, ...] = _declare(
        (0.0, 0.0, 0.0), "Its place in a link's frame", unit="m", length=3)
    radius: float = _declare(0.0, "Of the ball around that point", unit="m", least=0.0, most=1.0)


@dataclass(frozen=True)
class PersonOverride:
    """Replaces settings for the person of one id. None keeps the general one."""

    body_mass: float | None = _declare(None, "That person's mass", unit="kg", above=0.0, live=True)
    segment_table: str | None = _declare(None, "That person's segment table", live=True)


@dataclass(frozen=True)
class FootSettings:
    """One robot foot. What is empty is found from the URDF."""

    link: str = _declare("", "The foot's link")
    sole: tuple[float, ...] = _declare(
        (), "Corners x1, y1, x2, y2, ... in that link's frame", unit="m")
    sole_z: float | None = _declare(None, "z of the sole in that link's frame", unit="m")
    wrench_topic: str = _declare("", "WrenchStamped topic with the ground's wrench on the foot")


@dataclass(frozen=True)
class Settings:
    """Checked parameter values. Build them with `from_parameters`."""

    input: str = _declare("", "Kind of input", choices=INPUTS)
    world_frame: str = _declare("", "Gravity-aligned frame of the outputs")
    centroidal_frame: str = _declare("", "Frame at the CoM, with the world's axes")
    publish_tf: bool = _declare(True, "Broadcast the centroidal frame")
    gravity: float = _declare(9.81, "Magnitude", unit="m/s²", above=0.0, most=30.0)
    ground_height: float | None = _declare(
        None, "z of a level floor; unset, the feet show the surface", unit="m")
    ground_from_feet: bool = _declare(False, "Learn the surface even if ground_height is set")
    ground_velocity: tuple[float, ...] = _declare(
        (0.0, 0.0), "x, y of a treadmill's belt", unit="m/s", length=2)
    friction: float = _declare(0.7, "Friction coefficient", above=0.0)
    min_rate: float = _declare(
        15.0, "Below this input rate, force, CMP and ZMP are withheld", unit="Hz", least=0.0)
    max_input_age: float = _declare(
        0.1, "How long a missing input may be bridged", unit="s", above=0.0)
    lag: float | None = _declare(
        None, "How far the state trails its input", unit="s", least=0.0, most=2.0)

    body_mass: float | None = _declare(None, "The person's mass", unit="kg", above=0.0, live=True)
    segment_table: str = _declare("de_leva", "Name or path of the segment table", live=True)
    gait_prior: bool = _declare(True, "Refine CoP and forces by what feet do in ordinary gait")
    layout: str = _declare("", "Name or path of a keypoint layout", name="skeleton.layout")
    keypoints: tuple[str, ...] = _declare(
        (), "Keypoint names in the input's order", name="skeleton.keypoints")
    scale: float = _declare(1.0, "Metres per input unit", name="skeleton.scale", above=0.0)
    accuracy: float | None = _declare(
        None, "The tracker's error; unset, it is estimated",
        name="skeleton.accuracy", unit="m", above=0.0, most=0.5)
    camera_pose: tuple[float, ...] | None = _declare(
        None, "Pose of the input's frame in the world: x, y, z, then a quaternion xyzw",
        name="skeleton.camera_pose", length=7)
    person_id: str = _declare("", "Whom to follow, or all", name="skeleton.person_id", kind="label")
    frame_format: str = _declare(
        "{name}", "With input tf: a keypoint's frame, from its {name} and the person's {id}",
        name="skeleton.frame_format")

    urdf: str = _declare("", "Path of a URDF, xacro or MJCF file")
    robot_description: str = _declare("", "The URDF itself")
    base: str = _declare("odometry", "Source of the floating base", choices=BASES)
    base_frame: str = _declare("", "With base tf: the link to look up")
    publish_base_tf: bool = _declare(False, "Broadcast the base")
    wrench_cutoff: float | None = _declare(
        None, "Bandwidth of the momentum rate's filter", unit="Hz", above=0.0)
    wrench_from_imu: bool = _declare(True, "With base odometry or tf: use an accelerometer on imu")
    compare_signals: bool = _declare(True, "Convert or leave out input that contradicts the rest")
    imu_mount: tuple[float, ...] | None = _declare(
        None, "Roll, pitch, yaw of the IMU's axes in those of its link",
        unit="rad", length=3, least=-6.3, most=6.3)
    forces_from_efforts: bool = _declare(
        True, "Find the feet's forces and pushes from joint efforts")
    feet: tuple[str, ...] = _declare((), "Names of the feet")

    marker_rate: float = _declare(
        15.0, "Highest rate of the markers", name="markers.rate", unit="Hz", above=0.0)
    ellipsoid_scaling: str = _declare(
        "uniform", "Scaling of the ellipsoid", name="markers.ellipsoid", choices=SCALINGS)
    trail_duration: float = _declare(
        1.5, "Length of the trails", name="markers.trail", unit="s", least=0.0, most=60.0)
    diagnostics_rate: float = _declare(
        1.0, "Rate of /diagnostics", unit="Hz", above=0.0, most=100.0)
    # fmt: on

    segments: Mapping[str, SegmentOverride] = field(default_factory=dict)
    payloads: Mapping[str, Payload] = field(default_factory=dict)
    sites: Mapping[str, SiteSettings] = field(default_factory=dict)
    foot: Mapping[str, FootSettings] = field(default_factory=dict)
    people: Mapping[str, PersonOverride] = field(default_factory=dict)

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> "Settings":
        """Check values given by their ROS names, such as `{"skeleton.layout": "coco17"}`."""
        plain: dict[str, Any] = {group: {} for group in _GROUPS}
        for name, value in parameters.items():
            if is_ros_own(name) or is_unset(name, value):
                continue
            attribute, parameter = find_parameter(name)
            checked = {attribute: parameter.check(name, value)}
            if name in _PLAIN:
                plain |= checked
            else:
                group, who = name.partition(".")[0], _member(name)
                plain[group][who] = replace(plain[group].get(who, _GROUPS[group]()), **checked)
        if plain.get("input") == "unitree" and plain.get("base", cls.base) == cls.base:
            plain["base"] = "imu"  # the node and the shipped file always give the default
        settings = cls(**plain)
        settings._check_together()
        return settings.of_person(settings.person_id)

    def of_person(self, name: str) -> "Settings":
        """With that person's own values in place of the general ones."""
        # On a ROS command line, no part of a parameter's name can start with a digit.
        own = vars(self.people.get(name) or self.people.get(f"person_{name}") or PersonOverride())
        return replace(self, **{key: value for key, value in own.items() if value is not None})

    @property
    def follows_everyone(self) -> bool:
        return self.person_id == EVERYONE and not self.is_robot

    @property
    def is_robot(self) -> bool:
        return self.input in ROBOT_INPUTS

    @property
    def has_foot_sensors(self) -> bool:
        return any(foot.wrench_topic for foot in self.foot.values())

    @property
    def may_feel_pushes(self) -> bool:
        """Whether a robot's feet may tell their wrenches, by sensors or by efforts."""
        return self.has_foot_sensors or (self.forces_from_efforts and self.base != "fixed")

    @property
    def has_level_floor(self) -> bool:
        """Whether the floor is level at `ground_height`, and not learnt from the feet."""
        return self.ground_height is not None and not self.ground_from_feet

    @property
    def floor(self) -> float:
        """z [m] of the floor on which the body is expected."""
        return self.ground_height or 0.0

    @property
    def lag_seconds(self) -> float:
        """`lag`, or its default for this kind of body."""
        default = 0.0 if self.is_robot else 0.1  # a tracker's noise needs some smoothing
        return default if self.lag is None else self.lag

    @property
    def unused(self) -> list[str]:
        """The parameters that are set, but only concern the other kind of body."""
        first, last = ("body_mass", "scale") if self.is_robot else ("base_frame", "feet")
        keys = [key for key, _ in _PLAIN.values()]  # in the order of the fields above
        others = list(_PLAIN.values())[keys.index(first) : keys.index(last) + 1]
        return [each.name for key, each in others if getattr(self, key) != getattr(Settings, key)]

    def _check_together(self) -> None:
        if self.input == "unitree" and self.base != "imu":
            raise SettingsError(f"base is '{self.base}', but input unitree takes it from the IMU.")
        if self.layout and self.keypoints:
            raise SettingsError("skeleton.layout and skeleton.keypoints are both set; keep one.")
        if self.people and not self.person_id:
            raise SettingsError("people.<id> has no effect unless skeleton.person_id is set.")
        if self.camera_pose and abs((norm := math.hypot(*self.camera_pose[3:])) - 1.0) > 0.01:
            raise SettingsError(
                f"skeleton.camera_pose has a quaternion of norm {norm:.3g}; it has to be 1. "
                "The order is x, y, z, qx, qy, qz, qw."
            )
        for name, payload in self.payloads.items():
            if payload.mass and not payload.at:
                raise SettingsError(f"payloads.{name}.at is missing; name a keypoint or link.")
        for name, site in self.sites.items():
            if not site.at:
                raise SettingsError(f"sites.{name}.at is missing; name a keypoint or link.")
            if name in ("other", *self.feet, *(() if self.is_robot else ("left", "right"))):
                raise SettingsError(f"sites.{name}: contact.{name} is taken; use another name.")
            if any(site.offset) and not self.is_robot:
                raise SettingsError(f"sites.{name}.offset is for a link; a keypoint has no axes.")
        for name, foot in self.foot.items():
            if len(foot.sole) % 2:
                raise SettingsError(
                    f"foot.{name}.sole has {len(foot.sole)} numbers; it needs pairs of x, y."
                )


# The fields whose members the user names, as in payloads.<name>.mass, and a member's class.
_GROUPS = {each.name: get_args(each.type)[1] for each in fields(Settings) if not each.metadata}


def _declared_in(owner: type, prefix: str = "") -> dict[str, tuple[str, Parameter]]:
    """By ROS name: the attribute and the declaration."""
    declared = {}
    for each in fields(owner):
        if each.metadata:
            kind = next(kind for of, kind in _KINDS.items() if each.type in (of, of | None))
            parameter = Parameter(**{"name": each.name, "kind": kind, **each.metadata})
            declared[prefix + parameter.name] = each.name, parameter
    return declared


_PLAIN = _declared_in(Settings)


def _member(name: str) -> str:
    """What stands between the first dot and the last."""
    return name.partition(".")[2].rpartition(".")[0]


def is_ros_own(name: str) -> bool:
    """Whether rclpy itself handles this parameter."""
    own = ("use_sim_time", "start_type_description_service")
    return name in own or name.startswith("qos_overrides.")


def is_unset(name: str, value: Any) -> bool:
    """`ros2 param dump` writes no value as null, which ROS reads back as "null" or "None"."""
    if not isinstance(value, str) or value not in ("null", "None") or name not in _PLAIN:
        return value is None
    return getattr(Settings, _PLAIN[name][0]) in (None, ())


def plain_parameters() -> Iterator[tuple[str, Parameter]]:
    """The `Settings` attribute and declaration of each parameter that has a fixed name."""
    return iter(_PLAIN.values())


def find_parameter(name: str) -> tuple[str, Parameter]:
    """The attribute and declaration behind a ROS parameter name."""
    known = dict(_PLAIN)
    for group, owner in _GROUPS.items():
        known |= _declared_in(owner, f"{group}.{_member(name) or '<name>'}.")
    if name not in known:
        raise SettingsError(f"There is no parameter '{name}'. {closest(name, known)}")
    return known[name]
