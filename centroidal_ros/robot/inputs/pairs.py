"""The table of a robot's signals that should agree, and what is done when they do not."""

from centroidal_ros.robot.inputs import comparisons as compare
from centroidal_ros.streams.redundancy import Pair

_RATE = "The position's rate is used instead."
_TWIST = f"twist is zero or contradicts its pose. It has to be SI, in the child frame. {_RATE}"
_LEGS = "contradicts the standing legs: one of them is scaled or late."
_TILTED = "orientation has jumped to a tilt."
_UNUSED = "The IMU's acceleration is not used:"
_AGAINST_BASE = "The IMU contradicts the base, and is not used. Check its frame and imu_mount."
_FROZEN_IMU = Pair(
    "frozen imu", compare.frozen, "The IMU is frozen while the joints move.", lasting=True
)
_CONSTANT = Pair(
    "constant accelerometer",
    compare.accelerometer_filled,
    f"{_UNUSED} it stays while the IMU tilts.",
)
Table = tuple[Pair[compare.Witnesses], ...]
# fmt: off
JOINTS: Table = (
    Pair("velocity against position", compare.joint_rates,
         f"Joint velocities are zero or contradict their positions (sign, unit, order?). {_RATE}"),
    Pair("joint units", compare.joint_limits,
         "Joint positions are far beyond their limits. They have to be in radians or metres."),
    Pair("frozen joints", compare.joint_stuck,
         "Joint positions are frozen, against their velocities or the base.", lasting=True),
    Pair("two publishers", compare.joint_rivals,
         "Two publishers disagree on the joints. Stop one, such as a joint_state_publisher."),
)
BASE: Table = (
    Pair("twist against pose", compare.linear_twist, f"The base's linear {_TWIST}", hint=0.15),
    Pair("spin against pose", compare.angular_twist, f"The base's angular {_TWIST}", hint=0.15),
    Pair("turned base", compare.tilt_jump, f"The base's {_TILTED}", lasting=True),
    Pair("frozen base", compare.base_frozen,
         "The base's pose is frozen, against its twist or the legs.", lasting=True),
    Pair("planar base", compare.base_planar,
         "The odometry is planar: its height never changes, against the legs. Use base imu.",
         lasting=True, spans=3),
    Pair("base against legs", compare.base_and_legs, f"The base {_LEGS}", spans=3),
    Pair("base against imu", compare.base_and_imu,
         "The base contradicts the IMU, and no standing foot sides with it. If the IMU is the one "
         "at fault, set wrench_from_imu to false.", repeats=2),
)
IMU_BESIDE_BASE: Table = (
    _FROZEN_IMU,
    _CONSTANT,
    Pair("imu against base", compare.accelerometer_and_base, _AGAINST_BASE, hint=1.0),
    Pair("imu against base", compare.gyro_and_base, _AGAINST_BASE, hint=0.5),
)
IMU: Table = (
    _FROZEN_IMU,
    Pair("orientation against gravity", compare.gravity_direction,
         "The IMU's orientation and acceleration disagree on which way is up. If it reports in "
         "NED, set imu_mount: [3.1416, 0, 0]. Neither is used unless one shows the robot upright.",
         hint=1.0),
    Pair("turned imu", compare.tilt_jump, f"The IMU's {_TILTED}", lasting=True),
    Pair("accelerometer", compare.gravity_size,
         f"{_UNUSED} it has to include gravity, in m/s².", hint=0.9, spans=3),
    _CONSTANT,
    Pair("gyro against orientation", compare.gyro_and_orientation,
         "The IMU's angular velocity contradicts the change of its orientation, whose rate is used "
         "instead. It has to be in rad/s, in the IMU's own axes.", hint=1.0),
    Pair("imu against legs", compare.accelerometer_and_legs, f"The IMU {_LEGS}",
         spans=3, repeats=2),
    Pair("gyro against feet", compare.gyro_and_feet, "", hint=0.5, repeats=3),
    Pair("gyro against gravity", compare.gyro_and_gravity, "", hint=1.0),
    Pair("upside down", compare.upright,
         "By the IMU the robot starts upside down. Check how it is mounted and that its quaternion "
         "is x, y, z, w, and set imu_mount: to zeros if the robot is so.", lasting=True),
)
FOOT: Table = (
    Pair("frozen foot sensor", compare.frozen, "A foot's sensor is frozen.", lasting=True),
    Pair("dead sensors", compare.foot_and_weight,
         "A foot's sensor reads exactly zero while the others do not bear the weight: it is dead, "
         "or the robot is held up.", lasting=True, spans=3),
)
