"""An audit's figures as sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from centroidal_ros.analysis.audit.measure import GRAVITY_TOLERANCE, Audit
from centroidal_ros.analysis.gait import runs
from centroidal_ros.core.arrays import Mask

FAULT, OK, NOTE = "fault", "ok", "note"
MINOR_SHARE = 0.05  # of frames: less sliding or infeasibility is noted, and not called a fault
FEW_FRAMES = 10
SPIN_TOLERANCE = 0.3  # [rad/s]: the drift of H_G in flight, over the mean inertia


class Finding(NamedTuple):
    level: str
    text: str


def findings(audit: Audit) -> list[Finding]:
    """Faults first, then what passed, then what is merely so."""
    found = [Finding(FAULT, text) for text in audit.problems]
    for check in (_gravity, _momentum, _wrench, _floor, _sliding, _limits):
        found += check(audit)
    if audit.clip.checks and not audit.problems:
        found.append(Finding(OK, f"Format checks pass: {', '.join(audit.clip.checks)}."))
    source = "the clip's" if audit.contact_source == "clip" else "from geometry"
    found.append(Finding(NOTE, f"{audit.gait.describe()} Contacts are {source}."))
    return sorted(found, key=lambda finding: (FAULT, OK, NOTE).index(finding.level))


def too_fast(shares: dict[str, float], most: int = 8) -> str:
    """Joints with their peak speeds, as shares of their limits."""
    return _first_few([f"{name} {share:.0%}" for name, share in shares.items()], most)


def _gravity(audit: Audit) -> Iterator[Finding]:
    ratio, factor, flights = audit.gravity_ratio, audit.retime_factor, audit.flights
    if ratio is None or factor is None:
        yield Finding(NOTE, "There is no ballistic flight long enough to measure gravity in.")
        return
    gravity = audit.geometry.gravity
    text = (
        f"In {_count(len(flights), 'flight')} the CoM falls at {ratio * gravity:.2f} m/s², "
        f"which is {ratio:.3f} g."
    )
    if (frames := sum(flight.frames for flight in flights)) < FEW_FRAMES:
        text += f" That rests on only {frames} frames."
    if abs(ratio - 1.0) <= GRAVITY_TOLERANCE:
        yield Finding(OK, text)
    elif not audit.share("wrong gravity"):
        yield Finding(NOTE, f"{text} The fit is too uncertain to call it wrong.")
    else:
        yield Finding(
            FAULT,
            f"{text} The clip is too {'slow' if ratio < 1.0 else 'fast'} for the robot: play it "
            f"{factor:.3f} times as fast, at {factor * audit.clip.fps:.1f} fps (--retime).",
        )
    falls = np.array([-flight.vertical_acceleration for flight in flights])
    doubts = 2 * np.array([flight.uncertainty for flight in flights])
    if (np.abs(falls - ratio * gravity) > 2 * GRAVITY_TOLERANCE * ratio * gravity + doubts).any():
        yield Finding(
            FAULT,
            f"The flights disagree, from {falls.min():.2f} to {falls.max():.2f} m/s², "
            "so no one factor corrects them all.",
        )


def _momentum(audit: Audit) -> Iterator[Finding]:
    drifts = {f.start: f.momentum_drift for f in audit.flights if f.momentum_drift is not None}
    if not drifts or not audit.inertia:
        return
    start = max(drifts, key=drifts.__getitem__)
    drift, spin = drifts[start], drifts[start] / audit.inertia
    if spin <= SPIN_TOLERANCE:
        yield Finding(OK, f"Angular momentum is kept in flight, to {drift:.2f} kg m²/s.")
    else:
        yield Finding(
            FAULT,
            f"Angular momentum drifts by {drift:.2f} kg m²/s in the flight from frame {start}, "
            f"where nothing can change it: about {spin:.1f} rad/s of the whole body's spin.",
        )


def _wrench(audit: Audit) -> Iterator[Finding]:
    share, cones = audit.share("infeasible wrench"), f"friction cones (μ = {audit.friction:g})"
    if not audit.wrench_known:
        yield Finding(NOTE, "The wrench is not judged: the clip is too short or its rate too low.")
    elif share:
        yield Finding(
            FAULT if share > MINOR_SHARE else NOTE,
            f"In {_percent(share)} of frames no contact forces within the {cones} could supply "
            f"the wrench{_where(audit.faults['infeasible wrench'])}.",
        )
    elif not audit.on_other_parts.all():
        yield Finding(OK, f"Contact forces within the {cones} can supply the wrench throughout.")
    if audit.on_other_parts.any():
        yield Finding(
            NOTE,
            f"In {_percent(audit.on_other_parts.mean())} of frames a knee, hand or the trunk may "
            "bear the body, so the wrench is not judged there.",
        )


def _floor(audit: Audit) -> Iterator[Finding]:
    lowest, hovering = audit.geometry.lowest, audit.faults["hovering"]
    if hovering.any():
        text = (
            f"Hovering: in {_percent(hovering.mean())} of frames the feet are up to "
            f"{100 * lowest[hovering].max():.1f} cm off the ground, but the CoM does not fall"
            f"{_where(hovering)}. That is no reason to retime."
        )
        if hovering.all():
            text += f" The whole clip is at least {100 * lowest.min():.1f} cm too high."
        yield Finding(FAULT, text)
    depth = max(0.0, -100 * lowest.min())
    if share := audit.share("penetration"):
        yield Finding(
            FAULT,
            f"Ground penetration in {_percent(share)} of frames, {depth:.1f} cm deep at frame "
            f"{lowest.argmin()}." + " The whole clip is too low." * (share == 1.0),
        )
    else:
        extent = f"go at most {depth:.1f} cm" if depth >= 0.05 else "never go"
        yield Finding(OK, f"The feet {extent} into the ground.")


def _sliding(audit: Audit) -> Iterator[Finding]:
    share, speed = audit.share("sliding"), 100 * audit.sliding_speed
    if share > MINOR_SHARE:
        yield Finding(
            FAULT,
            f"Foot sliding in {_percent(share)} of frames{_where(audit.faults['sliding'])}. "
            f"Feet in contact move at {speed:.1f} cm/s on average.",
        )
    elif audit.contact.any():
        yield Finding(OK, f"Feet in contact move at only {speed:.1f} cm/s on average.")


def _limits(audit: Audit) -> Iterator[Finding]:
    limits = audit.limits
    if beyond := limits.beyond_position:
        listed = _first_few([f"{name} by {excess:.3f}" for name, excess in beyond.items()])
        joints = _count(len(beyond), "joint")
        yield Finding(FAULT, f"Position limits are broken at {joints}, in rad or m: {listed}.")
    if shares := limits.too_fast():
        joints = _count(len(shares), "joint")
        yield Finding(FAULT, f"Velocity limits are broken at {joints}: {too_fast(shares)}.")
    if not beyond and not shares:
        peak = max(limits.speed_share.values(), default=None)
        speeds = "" if peak is None else f"; speeds peak at {peak:.0%} of theirs"
        yield Finding(OK, f"Joints stay within the URDF's limits{speeds}.")


def _where(mask: Mask) -> str:
    start, stop = max(runs(mask).tolist(), key=lambda run: run[1] - run[0])
    return f" (longest: frames {start} to {stop - 1})" if stop - start > 1 else ""


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{max(share, 0.001):.1%}"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _first_few(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
