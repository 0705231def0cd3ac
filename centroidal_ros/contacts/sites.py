"""Which sites besides the feet bear a body: its hands, knees, seat or trunk, or a cane."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.surface import FootState, Surface
from centroidal_ros.contacts.touch import FIRM_LOAD, STANCE_LOAD, Corner, Tolerances
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.support import HAND, SEAT, Site, SitePatches, convex_hull, margin

Square = list[tuple[float, float, float]]  # the corners of a patch [m]

LEANING = "the known contacts cannot bear the body where it is"
CARRIED = "the body is carried"

# [m] by which the CoM and the ZMP may seem to be outside the support, before a resting pelvis
# is taken to sit, and before something that is at no site is taken to bear.
_SEAT_SLACK, _UNSEEN_SLACK = 0.03, 0.17
_UNSEEN_LIFT = 0.2  # share of the weight that the feet's sensors may miss
_FELT = 0.02  # share of the weight on a hand
_RAISED = 0.15  # a hand at rest this share of the CoM's height above the trunk may hold a bar
_RESTING_TIME = 0.15  # [s]: a swinging hand is at rest for less
_SEAT_GIVE = 0.035  # [m] by which a seated pelvis rises and sinks
# [s] for which the evidence has to last. A stumble looks like leaning, for a moment.
_LEANING_TIME, _OBVIOUS_TIME = 0.3, 0.07
_SURE_TIME = 0.8  # [s] that outlast a tracker's slip. Until then, only the margins are withheld
SQUARE = (0.7, 0.7), (-0.7, 0.7), (-0.7, -0.7), (0.7, -0.7)  # a patch's corners, in radii


class SiteFilter:
    """A site bears if it is on the floor, if it rests where the body needs it, or if it is felt to.

    The body needs more contacts while it stays up with its CoM and its ZMP outside those found so
    far, or while sensors show a force that the feet do not bear.
    """

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites, count = tuple(sites), len(sites)
        self._idle = SitePatches(self._sites, np.full((count, 4, 3), np.nan), np.zeros(count, bool))
        self.patches = self._idle
        self.reason = ""  # why the contacts that are known cannot be all
        self.holding = False  # a hand bears the body, or is likely to: the feet need not
        self._evidence = 0.0  # from 0 to 1, that the feet, the floor and a seat are not enough
        self._needs_more = False  # that has reached 1, and not yet 0 again
        self._certain = False  # and a foot that the input misplaces would not explain it
        self._grips: list[int] = []
        self._rests: dict[int, tuple[int, Corner]] = {}  # since when, and where, each hand rests
        self._seat_height = math.nan  # [m], z of the pelvis when it sat down
        self._near = False  # a site is near the floor
        self._stamp_ns = self._enough_ns = -math.inf  # the last update, and the last with no need

    @property
    def alert(self) -> bool:
        """Whether more than the feet bear, or may soon be found to."""
        return self.patches.any or self._evidence > 0.0 or self._near

    def update(
        self,
        stamp_ns: int,
        places: Sequence[Corner],
        loads: Sequence[float],
        lift: float,
        surface: Surface,
        body: Statics,
        tolerances: Tolerances,
    ) -> None:
        """From each site's point. In shares of the weight, and NaN unless measured, `loads` are
        the forces on the sites, and `lift` is the upward force that the feet do not feel.
        """
        step, self._stamp_ns = (stamp_ns - self._stamp_ns) / NS_PER_S, stamp_ns
        floor = min(*surface.heights, *(foot.height for foot in surface.feet))
        lying = self._lying(places, floor, surface.feet, body, tolerances)
        resting = [index for index in self._resting(places, tolerances) if index not in lying]
        felt, raised, low = self._hands(resting, places, loads, body.com[2] - floor)
        hands = felt or raised or low

        # The likelier a grip, the less a foot may move and still be taken to bear.
        fastest = tolerances.rest if raised else tolerances.speed if hands else math.inf
        firm = _corners(lying, (foot for foot in surface.standing if foot.speed < fastest))
        slack = tolerances.reach + tolerances.level if hands else _UNSEEN_SLACK
        loaded = body.load > (STANCE_LOAD if hands else FIRM_LOAD)
        measured = bool(felt) or (lift > _UNSEEN_LIFT and not lying)
        needed = measured or (loaded and (not firm or body.is_outside(firm, slack)))
        obvious = bool(felt or raised or (hands and not firm))
        self._gather(needed or (obvious and bool(self._grips)), obvious, step)
        if self._needs_more and not self._certain:
            gaps = zip(surface.feet, surface.heights, strict=True)
            near = (foot for foot, z in gaps if abs(foot.height - z) < tolerances.astray)
            possible = firm + _corners({}, near)
            lasts = obvious or stamp_ns - self._enough_ns > _SURE_TIME * NS_PER_S
            beyond = lasts and (not possible or body.is_outside(possible, slack))
            self._certain = measured or beyond or (bool(raised) and not firm)
        self._certain &= self._needs_more

        self._grips = hands if self._certain else []
        self.holding = bool(raised or self._grips)
        unexplained = self._needs_more and not self._grips
        self.reason = (LEANING if firm else CARRIED) if unexplained else ""
        self.patches = self._patches(lying, places) if lying or self._certain else self._idle

    def _patches(self, lying: dict[int, Square], places: Sequence[Corner]) -> SitePatches:
        corners, grips = self._idle.corners.copy(), self._idle.grips.copy()
        for index, square in lying.items():
            corners[index] = square
        for index in self._grips:
            corners[index] = _square(places[index], self._sites[index].radius, places[index][2])
            grips[index] = True
        unseen = np.array(self._certain and not self._grips)
        return SitePatches(self._sites, corners, grips, unseen, True)

    def _hands(
        self, resting: list[int], places: Sequence[Corner], loads: Sequence[float], height: float
    ) -> tuple[list[int], list[int], list[int]]:
        """The resting hands that may hold, likeliest first: the felt, the raised and the low.

        A low one counts if it was at rest while the feet still sufficed, or if another already
        grips. One that stops later may only have stopped with the body. `height` [m] is the CoM's.
        """
        trunk = (at[2] for site, at in zip(self._sites, places, strict=True) if site.kind != HAND)
        overhead = max(trunk, default=0.0) + _RAISED * height
        unmeasured = [index for index in resting if math.isnan(loads[index])]
        since_ns = math.inf if self._grips else self._enough_ns
        return (
            [index for index in resting if loads[index] > _FELT],
            [index for index in unmeasured if places[index][2] > overhead],
            [index for index in unmeasured if self._rests[index][0] < since_ns],
        )

    def _lying(
        self,
        places: Sequence[Corner],
        floor: float,
        feet: Sequence[FootState],
        body: Statics,
        tolerances: Tolerances,
    ) -> dict[int, Square]:
        """The patch of each site that is on a floor at that z [m], or on a seat."""
        lying, seat, self._near = {}, None, False
        for index, (site, place) in enumerate(zip(self._sites, places, strict=True)):
            height = place[2] - floor
            self._near |= height < 2 * site.reach
            if height >= site.reach:
                seat = index if site.kind == SEAT and height < site.highest else seat
            elif site.kind != HAND or math.hypot(*place[3:]) < tolerances.speed:
                lying[index] = _square(place, site.radius, floor)
        if seat is not None and self._sits(places[seat], _corners(lying, feet), body, tolerances):
            radius = self._sites[seat].radius
            lying[seat] = _square(places[seat], radius, self._seat_height - radius)
        else:
            self._seat_height = math.nan
        return lying

    def _resting(self, places: Sequence[Corner], tolerances: Tolerances) -> list[int]:
        """The hands that have kept still for a while."""
        now_ns, rests, room = int(self._stamp_ns), self._rests, tolerances.reach + tolerances.level
        for index, (site, place) in enumerate(zip(self._sites, places, strict=True)):
            if site.kind == HAND and (
                index not in rests
                or math.hypot(*place[3:]) > tolerances.speed * (1 if index in self._grips else 0.5)
                or math.dist(place[:3], rests[index][1][:3]) > room
            ):
                rests[index] = now_ns, place
        return [i for i, (since, _) in rests.items() if now_ns - since > _RESTING_TIME * NS_PER_S]

    def _gather(self, needed: bool, obvious: bool, step: float) -> None:
        """Add or take away `step` [s] of evidence that the body needs more contacts."""
        change = step / (_LEANING_TIME if needed and not obvious else _OBVIOUS_TIME)
        # It takes two updates at least, however far apart they are.
        self._evidence += min(change, 0.5) if needed else -change
        self._evidence = min(max(self._evidence, 0.0), 1.0)
        self._needs_more = self._evidence == 1.0 or (self._needs_more and self._evidence > 0.0)
        if not self._evidence:
            self._enough_ns = self._stamp_ns

    def _sits(
        self, pelvis: Corner, base: list[Corner], body: Statics, tolerances: Tolerances
    ) -> bool:
        """From when a low pelvis rests, on the side to which the body would fall, until it rises.

        In a squat it is as low, but the CoM and the ZMP stay over the feet.
        """
        if abs(pelvis[2] - self._seat_height) < _SEAT_GIVE:
            return True
        self._seat_height = pelvis[2]
        moves = abs(pelvis[5]) > tolerances.rest or math.hypot(*pelvis[3:]) > tolerances.speed
        if moves or self._grips or not body.is_outside(base, _SEAT_SLACK):
            return False
        outline = convex_hull(base)
        return margin(outline, pelvis[:2]) < margin(outline, body.com[:2]) + _SEAT_SLACK


def _square(centre: Corner, radius: float, z: float) -> Square:
    return [(centre[0] + radius * dx, centre[1] + radius * dy, z) for dx, dy in SQUARE]


def _corners(lying: dict[int, Square], feet: Iterable[FootState]) -> list[Corner]:
    return [*chain(*lying.values(), *(foot.sole for foot in feet))]
