"""What the user says about clips that do not say it themselves."""

from dataclasses import dataclass

from centroidal_ros.errors import SettingsError, closest

QUAT_ORDERS = ("xyzw", "wxyz")
JOINT_ORDERS = ("urdf", "breadth-first", "depth-first")
# For each axis that may be up, the rotation vector [quarter turns] that takes it to z.
UP_TURNS = {
    "z": (0, 0, 0), "y": (1, 0, 0), "x": (0, -1, 0),
    "-z": (2, 0, 0), "-y": (-1, 0, 0), "-x": (0, 1, 0),
}  # fmt: skip
MIN_FPS, MAX_FPS = 1.0, 100_000.0


@dataclass(frozen=True, kw_only=True)
class ClipOptions:
    """Each overrides what a file states. Empty leaves it to the file, or to its format."""

    fps: float | None = None
    quat_order: str = ""
    joint_order: str | tuple[str, ...] = ""  # one of JOINT_ORDERS, or the joints' names
    up: str | None = None  # one of UP_TURNS

    def __post_init__(self) -> None:
        if self.fps is not None and not MIN_FPS <= self.fps <= MAX_FPS:
            raise SettingsError(f"--fps is {self.fps:g}; it has to be {MIN_FPS:g} to {MAX_FPS:g}.")
        for flag, value, choices in (
            ("--quat-order", self.quat_order, QUAT_ORDERS),
            ("--joint-order", self.joint_order, JOINT_ORDERS),
            ("--up", self.up, UP_TURNS),
        ):
            if value and isinstance(value, str) and value not in choices:
                raise SettingsError(f"{flag} cannot be '{value}'. {closest(value, choices)}")
