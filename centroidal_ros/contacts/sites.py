"""Which sites besides the feet bear a body: its hands, knees, seat or trunk, or a cane."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.surface import Surface
from centroidal_ros.contacts.terrain import Foot
from centroidal_ros.contacts.touch import FIRM_LOAD, STANCE_LOAD, Corner, Tolerances
from centroidal_ros.core.arrays import NS_PER_S
from centroidal_ros.core.support import HAND, SEAT, Patches, Point, Site, convex_hull, margin

Square = list[tuple[float, float, float]]  # the corners of a patch [m]

LEANING = "the known contacts cannot bear the body where it is"
CARRIED = "the body is carried"

# [m] by which the CoM and the ZMP may seem to be outside the support, before a resting pelvis
# is taken to sit, and before something that is at no site is taken to bear.
_SEAT_SLACK, _UNSEEN_SLACK = 0.03, 0.17
_UNSEEN_LIFT = 0.2  # share of the weight that the feet's sensors may miss
_FELT = 0.02  # share of the weight on a hand
_RAISED = 0.15  # share of the CoM's height over the trunk, where few hands rest unless they hold
_RESTING_TIME = 0.15  # [s]: a swinging hand is at rest for less
_SEAT_GIVE = 0.035  # [m] by which a seated pelvis rises and sinks
# [s] for which the evidence has to last. A stumble looks like leaning, for a moment.
_LEANING_TIME, _PLAIN_TIME = 0.3, 0.07
_SURE_TIME = 0.8  # [s] that outlast a tracker's slip. Until then, only the margins are withheld
SQUARE = (0.7, 0.7), (-0.7, 0.7), (-0.7, -0.7), (0.7, -0.7)  # a patch's corners, in radii


class SiteFilter:
    """A site bears if it is on the floor, if it rests where the body needs it, or if it is felt to.

    The need is how far the contacts found so far are from supplying the wrench.
    """

    def __init__(self, sites: Sequence[Site]) -> None:
        count = len(sites)
        self._idle = Patches(tuple(sites), np.full((count, 4, 3), np.nan), np.zeros(count, bool))
        self.patches = self._idle
        self.reason = ""  # why the contacts that are known cannot be all
        self.holding = False  # a hand bears the body, or is likely to: the feet need not
        self._belief = 0.0  # from 0 to 1, that the feet, the floor and a seat are not enough
        self._believed = False  # that has reached 1, and not yet 0 again
        self._certain = False  # and a foot that the input misplaces would not explain it
        self._grips: list[int] = []
        self._rests: dict[int, tuple[int, Corner]] = {}  # since when, and where, each hand rests
        self._seat_height = math.nan  # [m], z of the pelvis when it sat down
        self._near = False  # a site is near the floor
        self._stamp_ns = self._enough_ns = -math.inf  # the last look, and the last with no need

    @property
    def alert(self) -> bool:
        """Whether more than the feet bear, or may soon be found to."""
        return self.patches.any or self._belief > 0.0 or self._near

    def look(
        self, stamp_ns: int, places: Sequence[Corner], loads: Sequence[float], lift: float,
        surface: Surface, body: Statics, tolerances: Tolerances,
    ) -> None:  # fmt: skip
        """From each site's point. In shares of the weight, and NaN unless measured, `loads` are
        the forces on the sites, and `lift` is the upward force that the feet do not feel.
        """
        sites, step = self._idle.sites, (stamp_ns - self._stamp_ns) / NS_PER_S
        self._stamp_ns = stamp_ns
        floor = min(*surface.heights, *(foot.height for foot in surface.feet))
        lying = self._lying(places, floor, surface.feet, body, tolerances)
        base = [corner[:2] for patch in lying.values() for corner in patch]

        top = max((at[2] for s, at in zip(sites, places, strict=True) if s.kind != HAND), default=0)
        overhead = top + _RAISED * (body.com[2] - floor)
        resting = [i for i in self._resting(places, tolerances) if i not in lying]
        felt = [index for index in resting if loads[index] > _FELT]
        raised = [i for i in resting if math.isnan(loads[i]) and places[i][2] > overhead]
        # A low hand with no sensor counts if it was at rest while the feet still sufficed, or if
        # another already grips. One that stops later may only have stopped with the body.
        since_ns = math.inf if self._grips else self._enough_ns
        stayed = [i for i in resting if math.isnan(loads[i]) and self._rests[i][0] < since_ns]
        hands = felt or raised or stayed

        # The likelier a grip, the less a foot may move and still be taken to bear.
        fastest = tolerances.rest if raised else tolerances.speed if hands else math.inf
        firm = base + _corners(foot for foot in surface.standing if foot.speed < fastest)
        slack = tolerances.reach + tolerances.level if hands else _UNSEEN_SLACK
        loaded = body.load > (STANCE_LOAD if hands else FIRM_LOAD)
        measured = bool(felt) or (lift > _UNSEEN_LIFT and not lying)
        needed = measured or (loaded and (not firm or body.is_outside(firm, slack)))
        plain = bool(felt or raised or (hands and not firm))
        self._believe(needed or (plain and bool(self._grips)), plain, step)
        if self._believed and not self._certain:
            gaps = zip(surface.feet, surface.heights, strict=True)
            near = firm + _corners(
                foot for foot, z in gaps if abs(foot.height - z) < tolerances.astray
            )
            hangs = bool(raised) and not firm
            lasts = plain or stamp_ns - self._enough_ns > _SURE_TIME * NS_PER_S
            beyond = lasts and (not near or body.is_outside(near, slack))
            self._certain = measured or hangs or beyond
        self._certain &= self._believed

        self._grips = hands if self._certain else []
        self.holding = bool(raised or self._grips)
        self.reason = (LEANING if firm else CARRIED) if self._believed and not self._grips else ""
        self.patches = self._idle
        if lying or self._certain:
            corners, grips = self._idle.corners.copy(), self._idle.grips.copy()
            for index, patch in lying.items():
                corners[index] = patch
            for index in self._grips:
                corners[index] = _square(places[index], sites[index].radius, places[index][2])
                grips[index] = True
            self.patches = Patches(sites, corners, grips, self._certain and not self._grips, True)

    def _lying(
        self, places: Sequence[Corner], floor: float, feet: Sequence[Foot], body: Statics,
        tolerances: Tolerances,
    ) -> dict[int, Square]:  # fmt: skip
        """The patch of each site that is on a floor at that z [m], or on a seat."""
        lying, seat, self._near = {}, None, False
        for index, (site, place) in enumerate(zip(self._idle.sites, places, strict=True)):
            height = place[2] - floor
            self._near |= height < 2 * site.reach
            if height >= site.reach:
                seat = index if site.kind == SEAT and height < site.highest else seat
            elif site.kind != HAND or math.hypot(*place[3:]) < tolerances.speed:
                lying[index] = _square(place, site.radius, floor)
        base = [corner[:2] for patch in lying.values() for corner in patch]
        if seat is not None and self._sits(places[seat], base + _corners(feet), body, tolerances):
            radius = self._idle.sites[seat].radius
            lying[seat] = _square(places[seat], radius, self._seat_height - radius)
        else:
            self._seat_height = math.nan
        return lying

    def _resting(self, places: Sequence[Corner], tolerances: Tolerances) -> list[int]:
        """The hands that have kept still for a while."""
        now_ns, rests, room = int(self._stamp_ns), self._rests, tolerances.reach + tolerances.level
        for index, (site, place) in enumerate(zip(self._idle.sites, places, strict=True)):
            if site.kind == HAND and (
                index not in rests
                or math.hypot(*place[3:]) > tolerances.speed * (1 if index in self._grips else 0.5)
                or math.dist(place[:3], rests[index][1][:3]) > room
            ):
                rests[index] = now_ns, place
        return [i for i, (since, _) in rests.items() if now_ns - since > _RESTING_TIME * NS_PER_S]

    def _believe(self, needed: bool, plain: bool, step: float) -> None:
        change = step / (_LEANING_TIME if needed and not plain else _PLAIN_TIME)
        # One look is no evidence that lasts, however long after the last it comes.
        self._belief += min(change, 0.5) if needed else -change
        self._belief = min(max(self._belief, 0.0), 1.0)
        self._believed = self._belief == 1.0 or (self._believed and self._belief > 0.0)
        if not self._belief:
            self._enough_ns = self._stamp_ns

    def _sits(
        self, pelvis: Corner, base: list[Point], body: Statics, tolerances: Tolerances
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


def _corners(feet: Iterable[Foot]) -> list[Point]:
    return [(at[0], at[1]) for foot in feet for at in foot.sole]
