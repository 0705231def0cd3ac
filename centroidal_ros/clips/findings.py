"""An audit's figures as sentences, and its verdict."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips.audit import GRAVITY_TOLERANCE, Audit
from centroidal_ros.errors import first_few

FAULT, OK, NOTE = "fault", "ok", "note"
KEEP, REPAIR, DROP = "keep", "repair", "drop"
MAX_STRETCHES = 50  # of one finding, beside the worst of each part
MINOR_SHARE = 0.05  # of frames: less sliding or infeasibility is noted, and not called a fault
FEW_FRAMES = 10  # in flight; gravity from fewer comes with a caution
# A clip is beyond repair if in this share of frames the wrench or a torque is so far off:
HOPELESS_SHARE, HOPELESS_WRENCH, HOPELESS_TORQUE = 0.5, 8.0, 2.0  # times its slack; its limit
SPIN_TOLERANCE = 0.3  # [rad/s]: the drift of H_G in flight, over the mean inertia
_LIMIT_WORDS = {  # what follows the count of joints, and the form of each one's peak
    "position": (", in rad or m", "by {:.3f}"),
    "velocity": ("", "{:.0%}"),
    "torque": (", whatever the contact forces", "{:.0%}"),
}


class Stretch(NamedTuple):
    first: int  # frame, from 0
    last: int  # inclusive
    part: str = ""  # a foot or joint; empty for the whole body

    @property
    def frames(self) -> str:
        first, last = self.first, self.last
        return f"frames {first} to {last}" if last > first else f"frame {first}"

    def __str__(self) -> str:
        return f"{self.part}, {self.frames}" if self.part else self.frames


class Finding(NamedTuple):
    level: str
    text: str
    places: tuple[Stretch, ...] = ()  # the worst first
    name: str = ""  # a few words, with which the report's view captions its places


def findings(audit: Audit) -> list[Finding]:
    """Faults first, then what passed, then what is merely so."""
    found = [Finding(FAULT, text) for text in audit.problems]
    for check in (_flights, _wrench, _other_contacts, _floor, _limits):
        found += check(audit)
    if audit.clip.checks and not audit.problems:
        found.append(Finding(OK, f"Format checks pass: {', '.join(audit.clip.checks)}."))
    source = "from geometry" if audit.labels is None else "the clip's"
    found.append(Finding(NOTE, f"{audit.gait.sentence} Contacts are {source}."))
    return sorted(found, key=lambda finding: (FAULT, OK, NOTE).index(finding.level))


def faults(found: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in found if finding.level == FAULT]


def verdict(audit: Audit, found: list[Finding]) -> str:
    overloaded = (audit.torque_shares > HOPELESS_TORQUE).any(axis=1)
    hopeless = (overloaded | (audit.missing > HOPELESS_WRENCH)).mean() >= HOPELESS_SHARE
    mendable = audit.judged and not audit.misreadings and not hopeless
    return (REPAIR if mendable else DROP) if faults(found) else KEEP


def _flights(audit: Audit) -> Iterator[Finding]:
    ratio, factor, flights = audit.gravity_ratio, audit.retime_factor, audit.flights
    if ratio is None:
        yield Finding(NOTE, "There is no ballistic flight long enough to measure gravity in.")
        return
    fall = f"{ratio * audit.robot.gravity:.2f} m/s², which is {ratio:.3f} g"
    text = f"In {_count(len(flights), 'flight')} the CoM falls at {fall}."
    if (frames := sum(flight.frames for flight in flights)) < FEW_FRAMES:
        text += f" That rests on only {frames} frames."
    places = _stretches([audit.gravity_errors * audit.faults["wrong gravity"]])
    if factor is None:
        text += f" No one factor can be advised: {audit.why_not_retime}{_where(places)}."
        yield Finding(FAULT if places else NOTE, text, places, "Wrong gravity")
    elif abs(ratio - 1.0) <= GRAVITY_TOLERANCE:
        yield Finding(OK, text)
    else:
        text += (
            f" The clip is too {'slow' if ratio < 1.0 else 'fast'} for the robot{_where(places)}: "
            f"play it {factor:.3f} times as fast, at {factor * audit.clip.fps:.1f} fps (--retime)."
        )
        yield Finding(FAULT, text, places, "Wrong gravity")

    _, inertias = audit.motion[flights[0].start : flights[0].start + 3].momentum()
    inertia, drift = max(inertias[1].trace() / 3, 1e-9), audit.drifts.max()
    if places := _stretches([audit.drifts / inertia - SPIN_TOLERANCE]):
        text = (
            f"Angular momentum drifts by {drift:.2f} kg m²/s in flight{_where(places)}, where "
            f"nothing can change it: about {drift / inertia:.1f} rad/s of the body's spin."
        )
        yield Finding(FAULT, text, places, "Angular momentum drifts in flight")
    else:
        yield Finding(OK, f"Angular momentum is kept in flight, to {drift:.2f} kg m²/s.")


def _wrench(audit: Audit) -> Iterator[Finding]:
    infeasible, least = audit.faults["infeasible wrench"], audit.settings.min_rate
    forces = f"forces within the friction cones (μ = {audit.settings.friction:g})"
    if not audit.judged:
        yield Finding(FAULT, f"The wrench and the torques are not judged below {least:g} fps.")
    elif places := _stretches([infeasible]):
        serious = infeasible.mean() > MINOR_SHARE or audit.lasting(infeasible).any()
        text = f"In {_share(infeasible)} no contact {forces} could supply the wrench"
        level = FAULT if serious else NOTE
        yield Finding(level, f"{text}{_where(places)}.", places, "Infeasible wrench")
    else:
        yield Finding(OK, f"Contact {forces} can supply the wrench throughout.")


def _other_contacts(audit: Audit) -> Iterator[Finding]:
    touching, propped, feet = audit.contacts.sites, audit.contacts.propped, audit.robot.feet
    for sites, text in (
        (touching & ~propped, "Besides the feet, these are taken to touch the floor"),
        (propped, "These stay in one place, and are taken to rest on something raised"),
    ):
        if places := _stretches(sites.T[feet:], audit.robot.names[feet:]):
            names = first_few(list(_worst_of_each(places)))
            yield Finding(NOTE, f"{text}: {names}.", places, "Other contact")


def _floor(audit: Audit) -> Iterator[Finding]:
    """Hovering, penetration and sliding."""
    lowest, speed = 100 * audit.motion.lowest, 100 * audit.sliding_speed  # [cm], [cm/s]
    hovering, sunk, sliding = (audit.faults[k] for k in ("hovering", "penetration", "sliding"))
    if places := _stretches([lowest * hovering]):
        text = (
            f"Hovering: in {_share(hovering)} the feet are up to {lowest[hovering].max():.1f} cm "
            f"off the ground, but the CoM does not fall{_where(places)}. "
            "That is no reason to retime."
        )
        if hovering.all():
            text += f" The whole clip is at least {lowest.min():.1f} cm too high."
        yield Finding(FAULT, text, places, "Hovering")
    depth = max(0.0, -lowest.min())
    if places := _stretches(audit.sunk.T, audit.robot.names):
        text = f"Ground penetration in {_share(sunk)}, {depth:.1f} cm deep at frame "
        text += f"{lowest.argmin()}{_where(places)}." + " The whole clip is too low." * all(sunk)
        yield Finding(FAULT, text, places, "Ground penetration")
    else:
        extent = f"go at most {depth:.1f} cm" if depth >= 0.05 else "never go"
        yield Finding(OK, f"The feet {extent} into the ground.")
    if sliding.mean() > MINOR_SHARE:
        places = _stretches(audit.sliding.T, audit.robot.names)
        text = f"Foot sliding in {_share(sliding)}{_where(places)}. "
        text += f"Feet in contact move at {speed:.1f} cm/s on average."
        yield Finding(FAULT, text, places, "Foot sliding")
    elif audit.contact.any():
        yield Finding(OK, f"Feet in contact move at only {speed:.1f} cm/s on average.")


def _limits(audit: Audit) -> Iterator[Finding]:
    for kind, (values, bound) in audit.limits.items():
        if peaks := audit.peaks(values, bound):
            places = _stretches((each - bound for each in values.T), audit.robot.model.joint_names)
            (remark, form), worst = _LIMIT_WORDS[kind], _worst_of_each(places)
            listed = [f"{j} {form.format(peaks[j])} ({place.frames})" for j, place in worst.items()]
            text = f"{kind.title()} limits are broken at {_count(len(worst), 'joint')}{remark}"
            yield Finding(FAULT, f"{text}: {first_few(listed)}.", places, f"{kind.title()} limit")
    if not (audit.share("joint limits") or audit.share("torque limits")):
        peak = audit.speed_shares.max(initial=0.0)
        speeds = f"; speeds peak at {peak:.0%} of theirs" if peak else ""
        yield Finding(OK, f"Joints stay within the URDF's limits{speeds}.")


def _stretches(severity: Iterable[np.ndarray], parts: Sequence[str] = ("",)) -> tuple[Stretch, ...]:
    """Where a part's `severity` (N,) is above zero: highest, then longest first."""
    found = [
        (-float(values[start:stop].max()), start - stop, Stretch(start, stop - 1, part))
        for values, part in zip(severity, parts, strict=True)
        for start, stop in runs(values > 0).tolist()
    ]
    places = [place for *_, place in sorted(found)]
    return tuple(dict.fromkeys([*places[:MAX_STRETCHES], *_worst_of_each(places).values()]))


def _worst_of_each(places: Sequence[Stretch]) -> dict[str, Stretch]:
    """The first stretch of each part."""
    worst: dict[str, Stretch] = {}
    for place in places:
        worst.setdefault(place.part, place)
    return worst


def _where(places: Sequence[Stretch]) -> str:
    listed = "; ".join(map(str, places[:3])) + "; and more" * (len(places) > 3)
    return listed and f" ({listed})"


def _share(frames: np.ndarray) -> str:
    share = frames.mean()
    return (f"{share:.0%}" if share >= 0.095 else f"{max(share, 0.001):.1%}") + " of frames"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
