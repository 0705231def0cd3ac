"""What a user may choose about a flight."""

from centroidal_ros.control.trial import TRIAL_PARAMETERS

FLIGHT_CONTROLLERS = ("centroidal", "rigid")
FLIGHT_PARAMETERS = tuple(
    each for each in TRIAL_PARAMETERS if each.name in ("duration", "noise", "seed", "delay")
)
