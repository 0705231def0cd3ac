"""A clip's contacts and flights: what it was meant to stand on, although its feet float or sink.

Retargeted feet are off by centimetres, so their height above the floor tells little. But a body
that is not falling stands on something. So flights are found from the CoM, and outside them the
rule of `contacts/touch.py` picks the lowest and stillest sites, however high they are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips.motion import ClipMotion
from centroidal_ros.clips.residuals import least_faults
from centroidal_ros.contacts.touch import Tolerances, feet_in_contact
from centroidal_ros.core.arrays import Array, Mask

# A clip is exact, as a simulator or a repair leaves it, or rough, as retargeting does. Lengths are
# shares of the robot's size, and speeds of its natural speed.
EXACT_TILT, ROUGH_TILT = 0.006, 0.16  # by which a touching corner may be above its sole's lowest
EXACT_SPEED, ROUGH_SPEED = 0.1, 0.12  # by which a touching site may be faster than the bearing one
EXACT_HEIGHT, ROUGH_HEIGHT = 0.012, 0.06  # by which it may be higher
_NEAR = 4.0  # times that height: a site that stays above it cannot touch, and is left out for speed
_UNEXPLAINED = 0.1  # share of frames in which an exact clip's contacts may miss the wrench
_NOISE = 0.07  # [s]: in a rough clip, a shorter contact or gap is noise
_RISING, _PUSH_OFF = 0.4, 0.3  # share of the tilt at which a heel rises, this long [s] to toe-off
_PROPPED_SPEED, _PROPPED_TIME = 0.01, 0.3  # a hand on a table is this still, for this long [s]
_PROPPED_SLIDE = 0.04  # by which it may slide before it comes to rest

_FALLING = 0.25  # share of gravity from which the CoM counts as falling
_FALL_STEP = 0.03  # [s] of the differences that show a fall; shorter ones show jitter
LIFT, _WEAK_LIFT = 0.01, 0.04  # of the feet in a flight; the second if it falls at under 0.5 g
_ROUGH_RISE = 0.2  # share of the CoM's rise that a rough clip's feet have to follow in a flight
_MIN_FRAMES, _MIN_DURATION = 4, 0.1  # to fit a parabola to; the second [s] under true gravity
_MAX_UNCERTAINTY, _CLEAN_UNCERTAINTY = 0.1, 0.02  # shares of a flight's fitted acceleration
_CLEAN_LIFT = 0.1  # of the feet in a jump in slow motion; less could be drift under a kick


class ClipContacts(NamedTuple):
    sites: Mask  # (N, S): those that touch
    points: Mask  # (N, P)
    bearing: Mask  # (N, P): also the corners that only strike the floor, and so may take a force
    propped: Mask  # (N, S): those of `sites` that rest on something above the floor
    exact: bool  # found with the tolerances of an exact clip

    @property
    def in_air(self) -> Mask:
        """(N,)"""
        return np.asarray(~self.sites.any(axis=1))


class Flight(NamedTuple):
    """A stretch without contact in which the CoM follows a parabola."""

    start: int  # frame
    frames: int
    vertical_acceleration: float  # [m/s²], negative
    uncertainty: float  # [m/s²], its standard error
    momentum_drift: float  # [kg m²/s]: the largest change of H_G, which has to be zero


def find_contacts(motion: ClipMotion, labels: Mask | None = None) -> ClipContacts:
    """What plainly touches, if that explains the motion, and else what nearly does.

    `labels` (N, F) are a clip's own, of its feet.
    """
    contacts = floor_contacts(motion, labels, exact=True)
    missing, _ = least_faults(motion, contacts.bearing, limited=False)
    if (propped := _propped(motion, missing > 1.0) & ~contacts.sites).any():
        points, bearing = (each | propped[:, motion.robot.site_of] for each in contacts[1:3])
        contacts = ClipContacts(contacts.sites | propped, points, bearing, propped, True)
        missing, _ = least_faults(motion, bearing, limited=False)
    return contacts if (missing > 1.0).mean() <= _UNEXPLAINED else floor_contacts(motion, labels)


def floor_contacts(
    motion: ClipMotion, labels: Mask | None = None, exact: bool = False
) -> ClipContacts:
    """From geometry alone: outside flights, the lowest and stillest sites bear all the weight."""
    robot, blip = motion.robot, 0 if exact else motion.frames_in(_NOISE)
    height, speed = (EXACT_HEIGHT, EXACT_SPEED) if exact else (ROUGH_HEIGHT, ROUGH_SPEED)
    tolerances = Tolerances(height * robot.size, speed * robot.natural_speed, reach=np.inf)
    clearances = motion.clearances(robot.thickest)
    heights = clearances - motion.lowest[:, None]
    found, near = np.zeros(heights.shape, bool), heights.min(axis=0) < _NEAR * tolerances.height
    rows = zip(heights[:, near], _speeds(motion, blip)[:, near], strict=True)
    found[:, near] = [feet_in_contact(h.tolist(), v.tolist(), 1.0, tolerances) for h, v in rows]
    sites = ~filled(~filled(found.T, blip), blip).T
    sites |= ~sites.any(axis=1, keepdims=True) & found
    sites[_airborne(motion, 0.0 if exact else _ROUGH_RISE)] = False
    if labels is not None:
        sites[:, : robot.feet] = labels
        sites[:, robot.feet :] &= heights[:, robot.feet :] < tolerances.height

    points, corners = sites[:, robot.site_of], motion.points[..., 2]
    for corner in np.flatnonzero(robot.on_foot):
        tilts = (corners[:, corner] - clearances[:, robot.site_of[corner]]) / robot.size
        tilts /= EXACT_TILT if exact else ROUGH_TILT
        points[:, corner] &= filled(_is_down(tilts, points[:, corner], motion), blip)
    strikes = (np.abs(corners) < EXACT_HEIGHT * robot.size) & robot.on_foot & (labels is None)
    return ClipContacts(sites, points, points | strikes, np.zeros_like(sites), exact)


def _is_down(tilts: Array, stands: Mask, motion: ClipMotion) -> Mask:
    """(N,): a corner is down, unless it rises to a tilt of 1 or its foot is about to leave."""
    down = np.ones(len(tilts), dtype=bool)
    for start, stop in runs((tilts > _RISING) & stands):
        leaves = stop - start <= motion.frames_in(_PUSH_OFF) and not stands[stop : stop + 1].all()
        down[start:stop] = tilts[start:stop].max() < 1.0 and not leaves
    return down


def _speeds(motion: ClipMotion, span: int) -> Array:
    """(N, S) [m/s] of each site's slowest point, over `span` steps on a frame's slower side."""
    steps = uniform_filter1d(np.diff(motion.points, axis=0), span | 1, axis=0)
    speeds = np.pad(np.linalg.norm(steps, axis=-1), ((1, 1), (0, 0)), mode="edge")
    return motion.robot.least(np.minimum(speeds[1:], speeds[:-1])) * motion.fps


def _propped(motion: ClipMotion, needed: Mask) -> Mask:
    """(N, S): a hand stays in one place while the trunk moves and more support is `needed` (N,)."""
    robot, least = motion.robot, motion.frames_in(_PROPPED_TIME)
    still = _speeds(motion, motion.frames_in(_NOISE)) < _PROPPED_SPEED * robot.natural_speed
    propped = np.zeros_like(still)
    for hand in robot.hands:
        path = motion.points[:, robot.first_points[hand]]
        for start, stop in runs(filled(still[:, hand], least)):
            boxes = np.ptp([path[start:stop], motion.pose[start:stop, :3]], axis=1)
            own, trunk = np.linalg.norm(boxes, axis=1)
            if trunk > max(own, LIFT * robot.size) and needed[start:stop].sum() > least:
                first = max(start - 2 * least, 0)
                slide = np.linalg.norm(path[first:start] - path[start], axis=1)
                propped[first:start, hand] |= slide < _PROPPED_SLIDE * robot.size
                propped[start:stop, hand] = True
    return propped


def _airborne(motion: ClipMotion, rise: float) -> Mask:
    """(N,): the CoM falls freely, or nearly so, while the lowest foot rises and comes down.

    In a quick squat the CoM falls too, but the feet stay. In hovering it is the other way round.
    """
    robot, height, frames = motion.robot, motion.com[:, 2], len(motion)
    step = min(max(motion.frames_in(_FALL_STEP), 1), (frames - 1) // 2)
    bend = height[2 * step :] - 2 * height[step:-step] + height[: -2 * step]
    fall = np.pad(-bend * (motion.fps / step) ** 2 / robot.gravity, step, mode="edge")
    flying = np.zeros(frames, dtype=bool)
    # Noise may briefly weaken a fall, but only an upward push ends it.
    for first, end in runs(filled(fall > _FALLING, motion.frames_in(_NOISE)) & (fall > 0.0)):
        plateau = np.median(fall[first:end])
        inside = first + np.flatnonzero(fall[first:end] >= plateau / 2)
        start, stop = max(inside[0] - 1, 0), min(inside[-1] + 2, frames)
        feet = _lift(motion.lowest[start:stop])
        least = (LIFT if plateau > 0.5 else _WEAK_LIFT) * robot.size
        if plateau > _FALLING and feet.max() >= max(least, rise * _lift(height[start:stop]).max()):
            lifted = start + np.flatnonzero(feet > 0.1 * LIFT * robot.size)
            flying[lifted[0] : lifted[-1] + 1] = True
    return flying


def find_flights(motion: ClipMotion, in_air: Mask, falling: float = _FALLING) -> list[Flight]:
    """Fit the middle two thirds of each stretch of `in_air` (N,), and keep the ballistic ones."""
    flights = []
    for start, stop in runs(in_air).tolist():
        if (frames := stop - start) < _MIN_FRAMES:
            continue
        first, end = start + frames // 6, stop - frames // 6
        times = np.arange(end - first) / motion.fps
        parabola, covariance = np.polyfit(times, motion.com[first:end, 2], 2, cov=True)
        acceleration, uncertainty = 2 * float(parabola[0]), 2 * float(covariance[0, 0]) ** 0.5
        least = max(falling, (_MIN_DURATION * motion.fps / frames) ** 2) * motion.robot.gravity
        if -acceleration > max(least, uncertainty / _MAX_UNCERTAINTY):
            momentum, _ = motion[max(first - 1, 0) : end + 1].momentum()
            drift = float(np.linalg.norm(momentum - momentum[0], axis=1).max())
            flights.append(Flight(start, frames, acceleration, uncertainty, drift))
    return flights


def find_slow_jumps(
    motion: ClipMotion, labels: Mask | None
) -> tuple[ClipContacts, list[Flight]] | None:
    """Contacts and flights of a clip whose wrong rate makes its jumps pass for hovering."""
    for speed_up in (2.0, 4.0, 8.0):
        faster = replace(motion, fps=motion.fps * speed_up)
        in_air = _airborne(faster, _ROUGH_RISE) if labels is None else ~labels.max(axis=1)
        flights = find_flights(motion, in_air, _FALLING / speed_up**2)
        if jumps := [each for each in flights if _is_clean_jump(each, motion, labels is not None)]:
            return floor_contacts(faster, labels), jumps
    return None


def _is_clean_jump(flight: Flight, motion: ClipMotion, labelled: bool) -> bool:
    """Unlike hovering, a jump is a clean parabola that the legs launch or cushion."""
    fall, start, stop = -flight.vertical_acceleration, flight.start, flight.start + flight.frames
    half = flight.frames // 2
    if half < _MIN_FRAMES or start <= half or stop + half >= len(motion):
        return False
    lift = _lift(motion.lowest[start - 1 : stop + 1]).max() / motion.robot.size
    legs = motion.com[:, 2] - motion.lowest
    push, cushion = legs[start - 1] - legs[start - 1 - half], legs[stop] - legs[stop + half]
    rise = fall * (flight.frames / motion.fps) ** 2 / 8
    clean = flight.uncertainty < _CLEAN_UNCERTAINTY * fall
    return clean and max(push, cushion) > rise / 4 and (labelled or lift >= _CLEAN_LIFT)


def _lift(heights: Array) -> Array:
    """Heights (N,) above the line from the first to the last, which takes out a floor's drift."""
    return heights - np.linspace(heights[0], heights[-1], len(heights))


def filled(mask: Mask, longest: int) -> Mask:
    """`mask` (..., N) without its inner gaps of up to `longest` frames."""
    frames = np.arange(mask.shape[-1])
    previous = np.maximum.accumulate(np.where(mask, frames, -np.inf), axis=-1)
    following = np.minimum.accumulate(np.where(mask, frames, np.inf)[..., ::-1], axis=-1)
    return following[..., ::-1] - previous <= longest + 1
