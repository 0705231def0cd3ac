"""Which points of the robot touch in each frame.

Retargeted feet float and sink by centimetres, so their height above one floor tells little. But
a body that is not falling stands on something. So flights are found first, from the CoM, and
outside them the lowest and stillest sites are the ones that bear it.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.clips.residuals import least_faults
from centroidal_ros.clips.sites import LIMB_RADIUS
from centroidal_ros.clips.trajectory import Trajectory
from centroidal_ros.core.arrays import Array, Mask

FALLING = 0.25  # share of gravity from which the CoM counts as falling
# Shares of the robot's size:
LIFT = 0.01  # how far the feet rise in a flight
WEAK_LIFT = 0.04  # the same, where the CoM falls at under half of gravity
_NOISE = 0.07  # [s]: in a retargeted clip, a shorter contact or gap is noise
_RISING = 0.4  # share of the tolerated tilt at which a heel's rise begins
_PUSH_OFF = 0.3  # [s]
_SMOOTHING = 0.03  # [s]
_UNEXPLAINED = 0.1  # share of frames
_PROPPED_SPEED, _PROPPED_TIME = 0.01, 0.3  # share of the natural speed; [s]
_PROPPED_REACH = 0.04  # share of the size by which a hand may slide before it comes to rest


class Tolerances(NamedTuple):
    """How well a clip shows its contacts. A touching site is compared with the bearing one."""

    height: float  # share of the robot's size
    speed: float  # share of its natural speed
    tilt: float  # share of the size by which a touching corner may be above its sole's lowest
    noise: float  # [s]
    rise: float  # share of the CoM's rise that the feet have to follow in a flight


EXACT = Tolerances(0.012, 0.1, 0.006, 0.0, 0.0)  # as a simulator or a repair leaves a clip
ROUGH = Tolerances(0.06, 0.12, 0.16, _NOISE, 0.2)  # as retargeting does


class Contacts(NamedTuple):
    sites: Mask  # (N, S)
    points: Mask  # (N, P)
    bearing: Mask  # (N, P): those too that only strike the floor, and so may take a force
    propped: Mask  # (N, S): those of `sites` that rest on something above the floor
    exact: bool  # found with the EXACT tolerances

    @property
    def in_air(self) -> Mask:
        """(N,)"""
        return np.asarray(~self.sites.any(axis=1))

    def during(self, frames: slice) -> "Contacts":
        sites, points, bearing, propped = (mask[frames] for mask in self[:4])
        return Contacts(sites, points, bearing, propped, self.exact)


def find_contacts(trajectory: Trajectory, feet: Mask | None = None) -> Contacts:
    """What plainly touches, if that explains the motion, and else what nearly does.

    `feet` (N, F) are a clip's own labels.
    """

    def unexplained(contacts: Contacts) -> Mask:
        return least_faults(trajectory, contacts.bearing, limited=False)[0] > 1.0

    contacts = scheduled(trajectory, EXACT, feet)
    missed = unexplained(contacts)
    if (propped := _propped(trajectory, missed) & ~contacts.sites).any():
        points, bearing = (each | propped[:, trajectory.robot.site_of] for each in contacts[1:3])
        contacts = Contacts(contacts.sites | propped, points, bearing, propped, True)
        missed = unexplained(contacts)
    return contacts if missed.mean() <= _UNEXPLAINED else scheduled(trajectory, ROUGH, feet)


def scheduled(trajectory: Trajectory, tolerances: Tolerances, feet: Mask | None) -> Contacts:
    """The contacts with the floor, from geometry alone."""
    robot, blip = trajectory.robot, trajectory.frames_in(tolerances.noise)
    clearances = trajectory.clearances(LIMB_RADIUS[1])
    lowest = robot.least(clearances)
    heights = (lowest - trajectory.lowest[:, None]).clip(min=0.0) / (tolerances.height * robot.size)
    speeds = _speeds(trajectory, blip) / (tolerances.speed * robot.natural_speed)
    # Speed counts only so far, or a foot that slides would lose to a still one in the air.
    bearing = np.arange(len(heights)), (heights + np.minimum(speeds, 2.0)).argmin(axis=1)
    worse = [(each - each[bearing][:, None]).clip(min=0.0) for each in (heights, speeds)]
    found = np.hypot(*worse) < 1.0
    sites = np.array([~_filled(~_filled(site, blip), blip) for site in found.T]).T
    sites |= ~sites.any(axis=1, keepdims=True) & found
    sites[airborne(trajectory, tolerances.rise)] = False
    if feet is not None:
        sites[:, : robot.feet] = feet
        sites[:, robot.feet :] &= heights[:, robot.feet :] < 1.0
    tilts = (clearances - lowest[:, robot.site_of]) / (tolerances.tilt * robot.size)
    points = sites[:, robot.site_of]
    for point, tilt in zip(points.T, tilts.T, strict=True):
        point &= _filled(_level(tilt, point, trajectory.frames_in(_PUSH_OFF)), blip)
    strikes = (np.abs(clearances) < EXACT.height * robot.size) & robot.on_foot & (feet is None)
    return Contacts(sites, points, points | strikes, np.zeros_like(sites), tolerances == EXACT)


def _level(tilts: Array, stands: Mask, push_off: int) -> Mask:
    """(N,): a corner is down, unless it rises to a tilt of 1 or its foot is about to leave."""
    level = np.ones(len(tilts), dtype=bool)
    for start, stop in runs((tilts > _RISING) & stands):
        leaves = stop - start <= push_off and not stands[stop : stop + 1].all()
        level[start:stop] = tilts[start:stop].max() < 1.0 and not leaves
    return level


def _speeds(trajectory: Trajectory, span: int) -> Array:
    """(N, S) [m/s] of each site's slowest point: zero while a foot rolls or pivots.

    It is the mean over `span` steps, on the slower side of the frame.
    """
    steps = uniform_filter1d(np.diff(trajectory.points, axis=0), span | 1, axis=0)
    speeds = np.pad(np.linalg.norm(steps, axis=-1), ((1, 1), (0, 0)), mode="edge")
    return trajectory.robot.least(np.minimum(speeds[1:], speeds[:-1])) * trajectory.fps


def _propped(trajectory: Trajectory, needed: Mask) -> Mask:
    """(N, S): a limb's end stays in one place while the trunk moves, as a hand does on a table.

    That counts only if more support is `needed` (N,) meanwhile.
    """
    robot, least = trajectory.robot, trajectory.frames_in(_PROPPED_TIME)
    still = _speeds(trajectory, trajectory.frames_in(_NOISE)) < _PROPPED_SPEED * robot.natural_speed
    propped = np.zeros_like(still)
    for point in np.flatnonzero(~robot.on_foot & robot.ends[robot.site_of]):
        site, path = robot.site_of[point], trajectory.points[:, point]
        for start, stop in runs(_filled(still[:, site], least)):
            paths = path[start:stop], trajectory.pose[start:stop, :3]
            own, trunk = (float(np.linalg.norm(np.ptp(each, axis=0))) for each in paths)
            if needed[start:stop].sum() > least and trunk > max(own, LIFT * robot.size):
                first = max(start - 2 * least, 0)
                near = np.linalg.norm(path[first:start] - path[start], axis=1)
                propped[first:start, site] |= near < _PROPPED_REACH * robot.size
                propped[start:stop, site] = True
    return propped


def airborne(trajectory: Trajectory, rise: float) -> Mask:
    """(N,): the CoM falls freely, or nearly so, while the lowest foot rises and comes down.

    In a quick squat the CoM falls too, but the feet stay. In hovering it is the other way round.
    """
    robot, height, frames = trajectory.robot, trajectory.com[:, 2], len(trajectory)
    step = min(max(trajectory.frames_in(_SMOOTHING), 1), (frames - 1) // 2)
    bend = height[2 * step :] - 2 * height[step:-step] + height[: -2 * step]
    fall = np.pad(-bend * (trajectory.fps / step) ** 2 / robot.gravity, step, mode="edge")
    flying = np.zeros(frames, dtype=bool)
    # Noise may dent a fall, but an upward push ends it.
    falling = _filled(fall > FALLING, trajectory.frames_in(_NOISE)) & (fall > 0.0)
    for first, end in runs(falling):
        plateau = np.median(fall[first:end])
        if plateau <= FALLING:
            continue
        inside = first + np.flatnonzero(fall[first:end] >= plateau / 2)
        start, stop = max(inside[0] - 1, 0), min(inside[-1] + 2, frames)
        feet = lift(trajectory.lowest[start:stop])
        least = (LIFT if plateau > 0.5 else WEAK_LIFT) * robot.size
        if feet.max() >= max(least, rise * lift(height[start:stop]).max()):
            lifted = start + np.flatnonzero(feet > 0.1 * LIFT * robot.size)
            flying[lifted[0] : lifted[-1] + 1] = True
    return flying


def lift(heights: Array) -> Array:
    """Heights (N,) above the line from the first to the last, which takes out a floor's drift."""
    return heights - np.linspace(heights[0], heights[-1], len(heights))


def _filled(mask: Mask, longest: int) -> Mask:
    """A copy without the inner gaps of up to `longest` frames."""
    filled = mask.copy()
    for start, stop in runs(~mask):
        if stop - start <= longest and start > 0 and stop < len(mask):
            filled[start:stop] = True
    return filled
