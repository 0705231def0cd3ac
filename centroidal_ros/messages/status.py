"""`~/status`, which says what is missing at an instant and why, and `/diagnostics`."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.core.state import MIN_LOAD, CentroidalState
from centroidal_ros.messages.fields import Fields, header
from centroidal_ros.settings import Settings

VALID = "valid"
OK, WARN, ERROR = b"\x00", b"\x01", b"\x02"


class Status(NamedTuple):
    """The verdict on one instant."""

    reasons: tuple[tuple[str, str], ...]  # by topic: why it is missing, or ""
    contacts: tuple[tuple[str, bool], ...]  # by foot


def status_of(state: CentroidalState, settings: Settings) -> Status:
    """Which values of one instant are missing, and which feet touch."""

    def unless_known(value: float, reason: str) -> str:
        return "" if math.isfinite(value) else reason

    feet = state.body.feet
    withheld = state.withheld or "not enough input yet"
    unloaded = f"vertical force below {MIN_LOAD:.0%} of body weight"
    no_velocity = unless_known(state.com_velocity[0] + state.angular_momentum[0], withheld)
    no_wrench = unless_known(state.force[2] + state.torque[2], withheld)
    sunken = unless_known(state.height, "the CoM is not above the ground")
    no_zmp = no_wrench or sunken or unless_known(state.zmp[0], unloaded)
    if state.airborne:
        no_zmp = "off the ground"
    no_support = "" if feet.polygon else "no foot touches" if feet.names else "no feet"
    no_xcom = no_velocity or sunken
    reasons = {
        **dict.fromkeys(("com", "com_projection", "inertia"), ""),
        **dict.fromkeys(("state", "momentum"), no_velocity),
        **dict.fromkeys(("wrench", "momentum_rate"), no_wrench),
        "xcom": no_xcom,
        **dict.fromkeys(("cmp", "zmp"), no_zmp),
        "support": no_support,
        "margins": no_support or no_xcom or no_zmp,
    }
    if settings.has_foot_sensors:
        silent = "no reading from the foot sensors"
        no_reading = state.measured is None or not math.isfinite(state.measured.wrench[2])
        reasons["cop"] = silent if no_reading else sunken or unless_known(state.cop[0], unloaded)
        reasons["external_wrench"] = no_wrench or unless_known(state.external_wrench[2], silent)
    contacts = zip(feet.names, feet.contact.tolist(), strict=True)
    return Status(tuple(reasons.items()), tuple(contacts))


def status_fields(stamp_ns: int, node_name: str, status: Status) -> Fields:
    """The `~/status` message. Its level is a warning only while the wrench is withheld."""
    reasons = dict(status.reasons)
    causes = dict.fromkeys(filter(None, reasons.values()))
    values = [(name, reason or VALID) for name, reason in status.reasons]
    values += [(f"contact/{foot}", str(touches).lower()) for foot, touches in status.contacts]
    level = WARN if reasons["wrench"] else OK
    return _array(stamp_ns, node_name, level, "; ".join(causes) or "all valid", values)


def diagnostics_fields(stamp_ns: int, node_name: str, health: Health, idle: bool) -> Fields:
    """The `/diagnostics` message. `idle`: no state has come out since the last one."""
    values = [
        (key, value if isinstance(value, str) else f"{value:.4g}")
        for key, value in health.figures.items()
    ]
    values.append(("dropped", str(sum(health.drops.values()))))
    values += [(f"dropped: {cause}", str(count)) for cause, count in health.drops.items()]
    values += [(f"warning: {key}", text) for key, text in health.warnings.items()]
    level = ERROR if idle else WARN if health.warnings else OK
    message = " ".join(health.warnings.values()) or ("No output" if idle else "OK")
    return _array(stamp_ns, node_name, level, message, values)


def _array(
    stamp_ns: int, name: str, level: bytes, message: str, values: Iterable[tuple[str, str]]
) -> Fields:
    pairs = [{"key": key, "value": value} for key, value in values]
    entry = {"level": level, "name": name, "message": message, "hardware_id": name, "values": pairs}
    return {"header": header(stamp_ns, ""), "status": [entry]}
