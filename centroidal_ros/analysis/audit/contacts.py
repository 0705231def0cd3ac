"""Which feet bear the body: as the clip says, or else from geometry.

Retargeted feet float and sink by centimetres, so their height above one floor tells little. But
a body that is not falling stands on something. So flights are found first, from the CoM, and
outside them the lowest and stillest feet are the ones that bear it.
"""

import itertools
import re

import numpy as np
from scipy.ndimage import uniform_filter1d

from centroidal_ros.analysis.audit.geometry import Geometry
from centroidal_ros.analysis.gait.stances import runs
from centroidal_ros.contacts.touch import Tolerances, feet_in_contact
from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.errors import InputError
from centroidal_ros.recordings.clips.clip import Clip
from centroidal_ros.recordings.clips.fields import CONTACTS, find_key, numbers

FALLING = 0.25  # share of gravity from which the CoM counts as falling
# Shares of the body's size:
LIFT = 0.01  # how far the feet rise in a flight
WEAK_LIFT = 0.04  # the same, where the CoM falls at under half of gravity
LEVEL = 0.06  # a foot this much higher than the bearing one may still touch
BODY_CLEARANCE = 0.17  # a joint this close to the lowest point may rest on the floor
STILL = 0.15  # share of the natural speed by which a touching foot may outrun the bearing one
_SHARE_OF_RISE = 0.2  # of the CoM's, that the feet have to follow in a flight
_BLIP = 0.07  # [s]: a shorter contact or gap is noise
_SMOOTHING = 0.03  # [s]
_RIGHT = re.compile(r"right|(^|_)r(_|$)", re.IGNORECASE)


def stated_contacts(clip: Clip, feet: tuple[str, ...], geometry: Geometry) -> Mask | None:
    """(N, F) from the file, or None if it has none. Raises InputError if they do not fit."""
    key = find_key(clip.fields, CONTACTS)
    if not key or not feet:
        return None
    stated = numbers(clip.fields, key, clip.frames, len(feet)) >= 0.5
    if not stated.any():
        raise InputError(f"{key} has no contact at all.")
    if len(feet) == 2 and _RIGHT.search(feet[0]) and not _RIGHT.search(feet[1]):
        stated = stated[:, ::-1]  # files have the left foot first
    if len(feet) > 6:
        return stated
    # No format names the columns, so another order wins if it puts feet down that are far lower.
    height = stated.T @ (geometry.clearance - geometry.lowest[:, None]) / stated.sum()
    orders = list(itertools.permutations(range(len(feet))))
    costs = np.array([height[order, range(len(feet))].sum() for order in orders])
    better = costs.min() < min(costs[0] / 2, costs[0] - LIFT * geometry.size)
    return stated[:, orders[costs.argmin()]] if better else stated


def geometric_contacts(geometry: Geometry) -> Mask:
    """(N, F): the feet that bear the body."""
    heights, level = geometry.clearance - geometry.lowest[:, None], LEVEL * geometry.size
    if not heights.size:
        return np.zeros(heights.shape, dtype=bool)
    tolerances = Tolerances(level, STILL * geometry.natural_speed, reach=np.inf)
    found = np.array(feet_in_contact(heights.T, foot_speeds(geometry).T, 1.0, tolerances))
    blip = geometry.frames_in(_BLIP)
    contact = np.array([~_filled(~_filled(foot, blip), blip) for foot in found]).T
    contact |= ~contact.any(axis=1, keepdims=True) & found.T
    contact[on_other_parts(geometry)] &= heights[on_other_parts(geometry)] < level
    contact[airborne(geometry)] = False
    return np.asarray(contact)


def foot_speeds(geometry: Geometry) -> Array:
    """(N, F) [m/s] of each foot's slowest corner: zero while the foot rolls or pivots."""
    velocity = smoothed(np.gradient(geometry.soles, axis=0), geometry) * geometry.fps
    return np.asarray(np.linalg.norm(velocity, axis=-1).min(axis=-1))


def on_other_parts(geometry: Geometry) -> Mask:
    """(N,): a knee, hand or the trunk is low enough to bear the body, as in crawling."""
    lowest_or_floor = np.minimum(geometry.lowest, BODY_CLEARANCE * geometry.size)
    return geometry.lowest_joint < lowest_or_floor + BODY_CLEARANCE * geometry.size


def airborne(geometry: Geometry) -> Mask:
    """(N,): the CoM falls freely, or nearly so, while the lowest foot rises and comes down.

    In a quick squat the CoM falls too, but the feet stay. In hovering it is the other way round.
    """
    height, frames = geometry.com[:, 2], len(geometry.com)
    step = min(max(geometry.frames_in(_SMOOTHING), 1), (frames - 1) // 2)
    bend = height[2 * step :] - 2 * height[step:-step] + height[: -2 * step]
    fall = np.pad(-bend * (geometry.fps / step) ** 2 / geometry.gravity, step, mode="edge")
    flying = np.zeros(frames, dtype=bool)
    # Noise may dent a fall, but an upward push ends it.
    falling = _filled(fall > FALLING, geometry.frames_in(_BLIP)) & (fall > 0.0)
    for first, end in runs(falling):
        plateau = np.median(fall[first:end])
        if plateau <= FALLING:
            continue
        inside = first + np.flatnonzero(fall[first:end] >= plateau / 2)
        start, stop = max(inside[0] - 1, 0), min(inside[-1] + 2, frames)
        feet = lift(geometry.lowest[start:stop])
        least = (LIFT if plateau > 0.5 else WEAK_LIFT) * geometry.size
        if feet.max() >= max(least, _SHARE_OF_RISE * lift(height[start:stop]).max()):
            lifted = start + np.flatnonzero(feet > 0.1 * LIFT * geometry.size)
            flying[lifted[0] : lifted[-1] + 1] = True
    return flying


def lift(heights: Array) -> Array:
    """Heights (N,) above the line from the first to the last, which takes out a floor's drift."""
    return heights - np.linspace(heights[0], heights[-1], len(heights))


def smoothed(values: Array, geometry: Geometry) -> Array:
    """A running mean over frames, to take out jitter."""
    return np.asarray(uniform_filter1d(values, 2 * geometry.frames_in(_SMOOTHING) + 1, axis=0))


def _filled(mask: Mask, longest: int) -> Mask:
    """A copy without the inner gaps of up to `longest` frames."""
    filled = mask.copy()
    for start, stop in runs(~mask):
        if stop - start <= longest and start > 0 and stop < len(mask):
            filled[start:stop] = True
    return filled
