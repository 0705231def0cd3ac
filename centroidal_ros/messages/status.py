"""`~/status`, which says what is missing at an instant and why, and `/diagnostics`."""

import math
from collections import Counter
from itertools import compress
from typing import NamedTuple

from centroidal_ros.core.health import Health
from centroidal_ros.core.state import MIN_LOAD, CentroidalState
from centroidal_ros.messages.fields import Fields, header
from centroidal_ros.settings import Settings

DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
VALID = "valid"
OK, WARN, ERROR = b"\x00", b"\x01", b"\x02"
_LEAST_ANSWERED = 0.9  # share of the input; the odd late or repeated stamp is no cause to warn


class Status(NamedTuple):
    """What `~/status` depends on. Few instants differ in it, so each message is built once."""

    withheld: str
    airborne: bool
    feet: tuple[str, ...]
    contacts: tuple[bool, ...]
    unknown: str
    no_margins: str
    others: tuple[str, ...] | None  # the sites that bear load; None while only feet do
    has_prior: bool
    # Whether each is defined. The last three are None without six-axis sensors or efforts.
    inertia: bool
    velocity: bool
    wrench: bool
    height: bool
    zmp: bool
    reading: bool | None = None
    cop: bool | None = None
    push: bool | None = None


def status_of(state: CentroidalState, settings: Settings) -> Status:
    velocity = state.com_velocity.item(0) + state.angular_momentum.item(0)
    wrench = state.force.item(2) + state.torque.item(2)
    values = [state.inertia.item(0), velocity, wrench, state.height, state.zmp.item(0)]
    scalar = state.measured is None and getattr(state.body, "foot_wrenches", None) is not None
    if state.measured is not None or (settings.has_foot_sensors and not scalar):
        reading = math.nan if state.measured is None else state.measured.wrench.item(2)
        values += reading, state.cop.item(0), sum(state.external_wrench.tolist())
    support = state.support
    contacts = tuple(map(any, support.active.tolist()))
    facts = state.withheld, bool(state.airborne), support.names, contacts, support.unknown
    patches, others = support.patches, None
    if patches.any and support.other:
        others = tuple(dict.fromkeys(s.name for s in compress(patches.sites, patches.bearing)))
    more = support.no_margins, others, state.pressure is not None
    return Status(*facts, *more, *map(math.isfinite, values))


def status_fields(stamp_ns: int, node_name: str, status: Status) -> Fields:
    """The `~/status` message. Its level is a warning while the wrench or velocity is withheld."""
    reasons = _reasons(status)
    causes = dict.fromkeys(filter(None, reasons.values()))
    values = [(name, reason or VALID) for name, reason in reasons.items()]
    for foot, touches in zip(status.feet, status.contacts, strict=True):
        values.append((f"contact/{foot}", str(touches).lower()))
    values.append(("contact/other", str(status.others is not None).lower()))
    if status.others is not None:
        values.append(("other contacts", ", ".join(status.others) or "unknown"))
        values.append(("other force", "measured" if status.push else "least-effort share"))
    level = OK if status.wrench and status.velocity else WARN
    entry = _entry(node_name, level, "; ".join(causes) or "all valid", values)
    return {"header": header(stamp_ns, ""), "status": [entry]}


def _reasons(status: Status) -> dict[str, str]:
    """By topic: why it is missing, or nothing."""

    def unless(defined: object, reason: str) -> str:
        return "" if defined else reason

    withheld = status.withheld or "not enough input yet"
    unloaded = f"vertical force below {MIN_LOAD:.0%} of body weight"
    no_velocity, no_wrench = unless(status.velocity, withheld), unless(status.wrench, withheld)
    sunken = unless(status.height, "the CoM is not above the ground")
    no_xcom = no_velocity or sunken
    no_load = unless(status.zmp, "off the ground" if status.airborne else unloaded)
    no_zmp, no_feet = no_wrench or sunken or no_load, unless(status.feet, "no feet")
    no_support = no_feet or unless(any(status.contacts) or status.others, "no foot touches")
    reasons = {
        **dict.fromkeys(("com", "com_projection"), ""),
        "inertia": unless(status.inertia, withheld),
        **dict.fromkeys(("state", "momentum"), no_velocity),
        **dict.fromkeys(("wrench", "momentum_rate"), no_wrench),
        "xcom": no_xcom,
        **dict.fromkeys(("cmp", "zmp"), no_zmp),
        "support": no_support,
        "margins": status.no_margins or no_support or no_xcom or no_zmp,
        "contacts": no_feet or status.unknown or no_wrench,
    }
    if status.has_prior:
        shared = status.unknown or unless(status.others is None, "more than the feet bear")
        reasons["cop_estimate"] = no_wrench or sunken or shared or no_support
    if status.reading is not None:
        silent = "no reading from the foot sensors"
        reasons["cop"] = unless(status.reading, silent) or sunken or unless(status.cop, unloaded)
        reasons["external_wrench"] = no_wrench or unless(status.push, silent)
    return reasons


class Throughput:
    """Warns while much of the input is skipped, which no single skipped message shows."""

    def __init__(self, health: Health) -> None:
        self.answered = 0  # instants since the last report
        self._health = health
        self._drops: Counter[str] = Counter()

    def report(self) -> None:
        """Judge the time since the last report."""
        drops, answered = self._health.drops - self._drops, self.answered
        self._drops, self.answered = self._health.drops.copy(), 0
        text = ""
        # Under overload DDS loses most of the input before it can be counted.
        if drops["overload"] or answered < _LEAST_ANSWERED * (answered + drops.total()):
            text = (
                f"Input goes unanswered: {drops.total()} messages were skipped for {answered} "
                f"instants published, most as '{drops.most_common(1)[0][0]}'."
            )
        self._health.flag("unanswered input", text)


def diagnostics_entry(name: str, health: Health, idle: bool = False) -> Fields:
    """An entry of `/diagnostics`. `idle`: no state has come out since the last one."""
    figures = health.figures.items()
    values = [(key, value if isinstance(value, str) else f"{value:.4g}") for key, value in figures]
    values.append(("dropped", str(health.drops.total())))
    values += [(f"dropped: {cause}", str(count)) for cause, count in health.drops.items()]
    values += [(f"warning: {key}", text) for key, text in health.warnings.items()]
    level = ERROR if idle else WARN if health.warnings else OK
    message = " ".join(health.warnings.values()) or ("No output" if idle else "OK")
    return _entry(name, level, message, values)


def _entry(name: str, level: bytes, message: str, values: list[tuple[str, str]]) -> Fields:
    pairs = [{"key": key, "value": value} for key, value in values]
    return {"level": level, "name": name, "message": message, "hardware_id": name, "values": pairs}
