"""An audit's figures as sentences, and its verdict."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips.audit import GRAVITY_TOLERANCE, POSITION_SLACK, Audit
from centroidal_ros.clips.residuals import TORQUE_SLACK
from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import first_few

MAX_PLACES = 50  # of one finding, beside the worst of each part


class Place(NamedTuple):
    first: int  # frame, from 0
    last: int  # inclusive
    part: str = ""  # a foot or joint; empty for the whole body

    @property
    def frames(self) -> str:
        first, last = self.first, self.last
        return f"frames {first} to {last}" if last > first else f"frame {first}"

    def __str__(self) -> str:
        return f"{self.part}, {self.frames}" if self.part else self.frames


def find_places(severity: Iterable[np.ndarray], parts: Sequence[str] = ("",)) -> tuple[Place, ...]:
    """Stretches in which a part's `severity` (N,) is above zero: highest, then longest first."""
    found = [
        (-float(values[start:stop].max()), start - stop, Place(start, stop - 1, part))
        for values, part in zip(severity, parts, strict=True)
        for start, stop in runs(values > 0).tolist()
    ]
    places = [place for *_, place in sorted(found)]
    kept = {*places[:MAX_PLACES], *worst_of_each(places).values()}
    return tuple(place for place in places if place in kept)


def worst_of_each(places: Sequence[Place]) -> dict[str, Place]:
    """The first place of each part."""
    worst: dict[str, Place] = {}
    for place in places:
        worst.setdefault(place.part, place)
    return worst


FAULT, OK, NOTE = "fault", "ok", "note"
KEEP, REPAIR, DROP = "keep", "repair", "drop"
MINOR_SHARE = 0.05  # of frames: less sliding or infeasibility is noted, and not called a fault
FEW_FRAMES = 10
# A clip is beyond repair if in this share of frames the wrench or a torque is so far off:
HOPELESS_SHARE, HOPELESS_WRENCH, HOPELESS_TORQUE = 0.5, 8.0, 2.0  # times its slack; its limit
SPIN_TOLERANCE = 0.3  # [rad/s]: the drift of H_G in flight, over the mean inertia


class Finding(NamedTuple):
    level: str
    text: str
    places: tuple[Place, ...] = ()  # the worst first
    name: str = ""  # a few words, with which the report's view captions its places


def findings(audit: Audit) -> list[Finding]:
    """Faults first, then what passed, then what is merely so."""
    found = [Finding(FAULT, text) for text in audit.problems]
    for check in (_gravity, _momentum, _wrench, _floor, _sliding, _limits):
        found += check(audit)
    if audit.clip.checks and not audit.problems:
        found.append(Finding(OK, f"Format checks pass: {', '.join(audit.clip.checks)}."))
    source = "the clip's" if audit.stated is not None else "from geometry"
    found.append(Finding(NOTE, f"{audit.gait.sentence} Contacts are {source}."))
    return sorted(found, key=lambda finding: (FAULT, OK, NOTE).index(finding.level))


def verdict(audit: Audit, found: list[Finding]) -> str:
    if not any(finding.level == FAULT for finding in found):
        return KEEP
    far_off = (audit.missing > HOPELESS_WRENCH) | (audit.torque_shares > HOPELESS_TORQUE).any(
        axis=1
    )
    mendable = audit.judged and not audit.misreadings and far_off.mean() < HOPELESS_SHARE
    return REPAIR if mendable else DROP


def _gravity(audit: Audit) -> Iterator[Finding]:
    ratio, factor, flights = audit.gravity_ratio, audit.retime_factor, audit.flights
    if ratio is None:
        yield Finding(NOTE, "There is no ballistic flight long enough to measure gravity in.")
        return
    gravity = audit.robot.gravity
    text = (
        f"In {_count(len(flights), 'flight')} the CoM falls at {ratio * gravity:.2f} m/s², "
        f"which is {ratio:.3f} g."
    )
    if (frames := sum(flight.frames for flight in flights)) < FEW_FRAMES:
        text += f" That rests on only {frames} frames."
    misses = _by_flight(audit, [abs(each.vertical_acceleration + gravity) for each in flights])
    places = find_places([misses * audit.faults["wrong gravity"]])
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


def _momentum(audit: Audit) -> Iterator[Finding]:
    if not audit.flights:
        return
    start = min(audit.flights[0].start, audit.clip.frames - 3)
    inertia = max(audit.trajectory[start : start + 3].momentum[1][1].trace() / 3, 1e-9)
    drifts = _by_flight(audit, [each.momentum_drift for each in audit.flights])
    drift = drifts.max()
    if places := find_places([drifts / inertia - SPIN_TOLERANCE]):
        text = (
            f"Angular momentum drifts by {drift:.2f} kg m²/s in flight{_where(places)}, where "
            f"nothing can change it: about {drift / inertia:.1f} rad/s of the body's spin."
        )
        yield Finding(FAULT, text, places, "Angular momentum drifts in flight")
    else:
        yield Finding(OK, f"Angular momentum is kept in flight, to {drift:.2f} kg m²/s.")


def _wrench(audit: Audit) -> Iterator[Finding]:
    share = audit.share("infeasible wrench")
    cones = f"friction cones (μ = {audit.settings.friction:g})"
    if not audit.judged:
        least = audit.settings.min_rate
        yield Finding(FAULT, f"The wrench and the torques are not judged below {least:g} fps.")
    elif share:
        infeasible = audit.faults["infeasible wrench"]
        places = find_places([infeasible])
        yield Finding(
            FAULT if share > MINOR_SHARE or audit.lasting(infeasible).any() else NOTE,
            f"In {_percent(share)} of frames no contact forces within the {cones} could supply "
            f"the wrench{_where(places)}.",
            places,
            "Infeasible wrench",
        )
    else:
        yield Finding(OK, f"Contact forces within the {cones} can supply the wrench throughout.")
    contacts, feet = audit.contacts, audit.robot.feet
    for sites, text in (
        (
            contacts.sites & ~contacts.propped,
            "Besides the feet, these are taken to touch the floor",
        ),
        (contacts.propped, "These stay in one place, and are taken to rest on something raised"),
    ):
        places = find_places(sites.T[feet:], audit.robot.names[feet:])
        if names := list(worst_of_each(places)):
            yield Finding(NOTE, f"{text}: {first_few(names)}.", places, "Other contact")


def _floor(audit: Audit) -> Iterator[Finding]:
    lowest, hovering = audit.trajectory.lowest, audit.faults["hovering"]
    if places := find_places([lowest * hovering]):
        text = (
            f"Hovering: in {_percent(hovering.mean())} of frames the feet are up to "
            f"{100 * lowest[hovering].max():.1f} cm off the ground, but the CoM does not fall"
            f"{_where(places)}. That is no reason to retime."
        )
        if hovering.all():
            text += f" The whole clip is at least {100 * lowest.min():.1f} cm too high."
        yield Finding(FAULT, text, places, "Hovering")
    depth = max(0.0, -100 * lowest.min())
    if share := audit.share("penetration"):
        places = find_places(audit.sunk.T, audit.robot.names)
        yield Finding(
            FAULT,
            f"Ground penetration in {_percent(share)} of frames, {depth:.1f} cm deep at frame "
            f"{lowest.argmin()}{_where(places)}." + " The whole clip is too low." * (share == 1.0),
            places,
            "Ground penetration",
        )
    else:
        extent = f"go at most {depth:.1f} cm" if depth >= 0.05 else "never go"
        yield Finding(OK, f"The feet {extent} into the ground.")


def _sliding(audit: Audit) -> Iterator[Finding]:
    share, speed = audit.share("sliding"), 100 * audit.sliding_speed
    if share > MINOR_SHARE:
        places = find_places(audit.sliding.T, audit.robot.names)
        yield Finding(
            FAULT,
            f"Foot sliding in {_percent(share)} of frames{_where(places)}. "
            f"Feet in contact move at {speed:.1f} cm/s on average.",
            places,
            "Foot sliding",
        )
    elif audit.contact.any():
        yield Finding(OK, f"Feet in contact move at only {speed:.1f} cm/s on average.")


def _limits(audit: Audit) -> Iterator[Finding]:
    broken = False
    for kind, unit, form, values, bound in (
        ("Position", ", in rad or m", "by {:.3f}", audit.position_excess, POSITION_SLACK),
        ("Velocity", "", "{:.0%}", audit.speed_shares, 1.0),
        (
            "Torque",
            ", whatever the contact forces",
            "{:.0%}",
            audit.torque_shares,
            1 + TORQUE_SLACK,
        ),
    ):
        places = find_places((each - bound for each in values.T), audit.robot.model.joint_names)
        if worst := worst_of_each(places):
            broken, peaks = True, audit.peaks(values)
            listed = [f"{j} {form.format(peaks[j])} ({place.frames})" for j, place in worst.items()]
            text = f"{kind} limits are broken at {_count(len(worst), 'joint')}{unit}"
            yield Finding(FAULT, f"{text}: {first_few(listed)}.", places, f"{kind} limit")
    if not broken:
        peak = audit.speed_shares.max(initial=0.0)
        speeds = f"; speeds peak at {peak:.0%} of theirs" if peak else ""
        yield Finding(OK, f"Joints stay within the URDF's limits{speeds}.")


def _by_flight(audit: Audit, values: list[float]) -> Array:
    """(N,): each flight's value in its frames, and zero elsewhere."""
    spread = np.zeros(audit.clip.frames)
    for flight, value in zip(audit.flights, values, strict=True):
        spread[flight.start : flight.start + flight.frames] = value
    return spread


def _where(places: tuple[Place, ...], most: int = 3) -> str:
    listed = "; ".join(map(str, places[:most])) + "; and more" * (len(places) > most)
    return listed and f" ({listed})"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{max(share, 0.001):.1%}"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"
