"""Splits a recording into bouts, by the order in which its feet land."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from centroidal_ros.analysis.gait.stances import (
    MIN_SWING,
    ROUNDING,
    Stance,
    find_stances,
    foot_pairs,
    without_chatter,
)
from centroidal_ros.core.arrays import Array, Mask

_NAMES = {"other": "No regular gait", "stand": "Standing", "sit": "Sitting"}
STEPPING = ("walk", "run", "trot", "pace", "bound")

TOGETHER = 0.1  # [s]: feet that land within this time land as one
MAX_STEP = 1.5  # [s]: a longer wait for the next touch-down is a pause
MIN_STEPS = 3  # to name a gait: fewer make no whole stride
MAX_BRIDGED = 3.0  # [s] of gap through which a bout goes on: the slowest stride
MIN_REST = 0.5  # [s]: a shorter time between two bouts is not one itself
RUNNING_AIR = 0.05  # in a run, the body flies for more than this share of a step
STANDING = 0.9  # share of a rest in which a foot is down
_BY_PAIR = {"diagonal": "trot", "along": "pace", "across": "bound"}
_REACH = 1.5  # steps: a gait that comes this close to a gap or an end goes on up to it
_NEIGHBOURS = 2  # steps on either side, which outvote one that is out of pattern


@dataclass
class Bout:
    """A stretch of one gait. Its figures are over whole steps and strides, and None without any."""

    start: float  # [s]
    end: float  # [s]
    gait: str  # one of STEPPING, or "jump", "stand", "sit" or "other"
    steps: int = 0  # feet that land together make one step
    cadence: float | None = None  # [steps/min]
    duty_factor: float | None = None  # share of a stride in which a foot is down
    duty_factor_by_foot: dict[str, float] = field(default_factory=dict)
    double_support: float | None = None  # share of a step with two or more feet down
    flight_time: float | None = None  # [s], the median

    @property
    def name(self) -> str:
        return _NAMES.get(self.gait, self.gait.title())

    def title(self) -> str:
        return f"{self.name} from {self.start:.2f} to {self.end:.2f} s"

    def describe(self) -> str:
        figures = []
        if self.gait in STEPPING:
            figures.append(f"{self.steps} steps")
            figures[0] += f" at {self.cadence:.0f} steps/min" if self.cadence else ""
        elif self.steps > (self.gait == "jump"):
            word = "jump" if self.gait == "jump" else "step"
            figures.append(f"{self.steps} {word}{'s' * (self.steps > 1)}")
        if self.duty_factor is not None:
            figures.append(f"duty factor {self.duty_factor:.0%}")
        if self.double_support and self.gait == "walk" and len(self.duty_factor_by_foot) <= 2:
            figures.append(f"double support {self.double_support:.0%}")
        if self.flight_time and self.gait != "walk":
            figures.append(f"{1000 * self.flight_time:.0f} ms of flight")
        return f"{self.title()}: {', '.join(figures)}." if figures else f"{self.title()}."


def main_bout(bouts: Sequence[Bout]) -> Bout:
    """The longest of the steadiest kind: stepping, then jumping, then stray steps, then rest."""
    return max(
        bouts, key=lambda b: (b.gait in STEPPING, b.gait == "jump", b.steps > 0, b.end - b.start)
    )


@dataclass
class _Landing:
    """Feet that touch down together."""

    stances: list[Stance]
    piece: slice  # the rows around it, from gap to gap
    step: slice | None = None  # the rows since the landing before, unless a gap or pause is there
    flight: float = 0.0  # [s] in the air before it
    gait: str = ""

    @property
    def row(self) -> int:
        return self.stances[0].start

    @property
    def feet(self) -> set[int]:
        return {stance.foot for stance in self.stances}


class Footfalls:
    """The stances and bouts of a whole recording."""

    def __init__(
        self,
        times: Array,
        contact: Mask,
        foot_names: Sequence[str],
        places: Array | None = None,
        after_gaps: Iterable[int] = (),
        resting: Mask | None = None,
    ) -> None:
        """`contact` (N, F) at rising `times` (N,) [s], of which the rows `after_gaps` follow gaps.

        The feet's `places` (F, 2) [m] tell a trot from a pace. `resting` (N,) is true where
        something other than the feet bears the body.
        """
        self.times, self.foot_names = times, tuple(foot_names)
        self._pairs = foot_pairs(places) if places is not None and len(places) > 2 else {}
        self._resting = np.zeros(len(times), dtype=bool) if resting is None else resting
        pieces = [slice(*rows) for rows in itertools.pairwise([0, *after_gaps, len(times)])]
        self.contact = np.concatenate([without_chatter(times[p], contact[p]) for p in pieces])
        self._in_air = ~self.contact.any(axis=1) & ~self._resting
        self._landings = [landing for piece in pieces for landing in self._find_landings(piece)]
        self.stances = [stance for landing in self._landings for stance in landing.stances]

    def bouts(self, seated: Mask | None = None) -> list[Bout]:
        """In order of time. `seated` (N,) tells sitting from standing."""
        seated = np.zeros(len(self.times), dtype=bool) if seated is None else seated
        bouts: list[Bout] = []
        row = 0
        for chain in self._chains():
            self._name_gaits(chain)
            for gait, group in itertools.groupby(chain, key=lambda landing: landing.gait):
                landings = list(group)
                first, last = self._extent(landings, row)
                bouts += self._rests(row, first, seated)
                bouts.append(self._measure(gait, landings, first, last))
                row = last
        return bouts + self._rests(row, len(self.times) - 1, seated)

    def _find_landings(self, piece: slice) -> list[_Landing]:
        times = self.times
        landings: list[_Landing] = []
        for stance in find_stances(self.contact[piece], piece.start):
            before = landings[-1] if landings else None
            wait = times[stance.start] - times[before.row] if before else np.inf
            if before and wait <= TOGETHER + ROUNDING:
                before.stances.append(stance)
                continue
            landing = _Landing([stance], piece)
            if before and wait <= MAX_STEP:
                landing.step = slice(before.row, stance.start)
            if stance.lift_off is not None:
                down = np.flatnonzero(~self._in_air[stance.lift_off - 1 : stance.start])
                take_off = stance.lift_off + down[-1]
                landing.flight = float(times[stance.start] - times[take_off])
            landings.append(landing)
        return landings

    def _chains(self) -> list[list[_Landing]]:
        """Landings with no pause between them. A gap may hide some."""
        chains = [self._landings[:1]] if self._landings else []
        for before, landing in itertools.pairwise(self._landings):
            wait = self.times[landing.row] - self.times[before.row]
            hidden = self.times[landing.piece.start] - self.times[before.piece.stop - 1]
            if landing.step or (0.0 < hidden <= MAX_BRIDGED and wait - hidden <= MAX_STEP):
                chains[-1].append(landing)
            else:
                chains.append([landing])
        return chains

    def _name_gaits(self, chain: list[_Landing]) -> None:
        """Each landing takes the gait of most of its neighbours. A run of too few has no name."""
        votes = list(map(self._vote, chain, [None, *chain]))
        for index, landing in enumerate(chain):
            near = votes[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS + 1]
            counts = Counter(vote for vote in near if vote not in ("", "jump"))
            counts[votes[index] or "walk"] += 0  # a tie goes to the step's own gait
            best = max(counts, key=lambda gait: (counts[gait], gait == votes[index]))
            landing.gait = "jump" if votes[index] == "jump" else best
        groups = [list(group) for _, group in itertools.groupby(chain, lambda each: each.gait)]
        for before, few, after in zip([[], *groups], groups, [*groups[1:], []], strict=False):
            if few[0].gait == "jump" or self._enough(few):
                continue
            stumble = before and after and before[0].gait == after[0].gait in STEPPING
            gait = before[0].gait if stumble else "other"
            for landing in few:
                landing.gait = "jump" if landing.flight >= MIN_SWING and not stumble else gait

    def _enough(self, landings: list[_Landing]) -> bool:
        """Whether these steps of one gait are many enough to be called by its name."""
        # A jump may land on one foot and then the other, and shuffle.
        leapt = landings[0].gait == "walk" and any(each.flight >= MIN_SWING for each in landings)
        # A laboratory's short trial is all gait, though it may show only two steps.
        all_rows = landings[0].piece.start, landings[-1].piece.stop - 1
        throughout = self._extent(landings, 0) == all_rows
        singly = self._pairs and landings[0].gait not in _BY_PAIR.values()  # four steps a stride
        return len(landings) >= MIN_STEPS * (2 if singly else 1) + leapt - throughout

    def _vote(self, landing: _Landing, before: _Landing | None) -> str:
        """The gait that one landing suggests, if any."""
        again = before is not None and landing.step is not None and landing.feet <= before.feet
        if again or len(landing.feet) == len(self.foot_names):
            return "jump" if landing.flight >= MIN_SWING else "other"
        for relation, pairs in self._pairs.items():
            if any(pair <= landing.feet for pair in pairs):
                return _BY_PAIR[relation]
        if not landing.step:
            return ""
        return "run" if self._in_air[landing.step].mean() > RUNNING_AIR else "walk"

    def _extent(self, landings: list[_Landing], earliest: int) -> tuple[int, int]:
        """The rows from the first lift-off to the last landing, or to a gap or end close by."""
        first, last = landings[0], landings[-1]
        start = min(stance.lift_off or first.piece.start for stance in first.stances)
        end, opening, final = last.stances[-1].start, first.piece.start, last.piece.stop - 1
        step = next((each.step for each in reversed(landings) if each.step), None)
        if step and last.gait in STEPPING:
            reach = _REACH * (self.times[step.stop] - self.times[step.start])
            start = opening if self.times[first.row] - self.times[opening] < reach else start
            end = final if self.times[final] - self.times[end] < reach else end
        return max(start, earliest), end

    def _measure(self, gait: str, landings: list[_Landing], first: int, last: int) -> Bout:
        times = self.times
        bout = Bout(float(times[first]), float(times[last]), gait, len(landings))
        if flights := [landing.flight for landing in landings if landing.flight]:
            bout.flight_time = float(np.median(flights))
        steps = [(each.stances[0].foot, each.step) for each in landings[1:] if each.step]
        if gait == "other" or not steps or (gait == "jump" and len(landings) < MIN_STEPS):
            return bout
        stances = [stance for landing in landings for stance in landing.stances]
        strides = [  # the foot, its time on the ground, and its time until it lands again
            (each.foot, times[each.stop] - times[each.start], times[each.next] - times[each.start])
            for each in stances
            if each.stop and each.next and each.next <= stances[-1].start
        ]
        if gait in _BY_PAIR.values() and strides:  # a pair that lands apart is still one step
            bout.cadence = 120 / float(np.median([stride for *_, stride in strides]))
        else:  # by foot first, or a limp would bias an odd number of steps
            durations = _means((foot, times[step.stop] - times[step.start]) for foot, step in steps)
            bout.cadence = 60 / float(np.mean(list(durations.values())))
        feet_down = np.concatenate([self.contact[step].sum(axis=1) for _, step in steps])
        bout.double_support = float((feet_down >= 2).mean())
        shares = _means((foot, down / stride) for foot, down, stride in strides)
        bout.duty_factor_by_foot = {self.foot_names[foot]: shares[foot] for foot in sorted(shares)}
        if shares:
            bout.duty_factor = float(np.mean(list(bout.duty_factor_by_foot.values())))
        return bout

    def _rests(self, first: int, last: int, seated: Mask) -> list[Bout]:
        """What the body does between two rows in which no foot lands."""
        times, sitting = self.times, seated[first : last + 1]
        rests, changes = [], np.flatnonzero(np.diff(sitting)) + 1
        for start, stop in itertools.pairwise([0, *changes, last - first]):
            rows = slice(first + start, first + stop + 1)
            waits = np.diff(times[rows])
            lasts = len(waits) and len(waits) * np.median(waits) >= MIN_REST  # not counting gaps
            if lasts or (len(sitting) == len(times) and not sitting.any()):
                stands = (self.contact[rows].any(axis=1) & ~self._resting[rows]).mean() > STANDING
                gait = "sit" if sitting[start] else "stand" if stands else "other"
                rests.append(Bout(float(times[rows.start]), float(times[rows.stop - 1]), gait))
        return rests


def _means(values: Iterable[tuple[int, float]]) -> dict[int, float]:
    groups = defaultdict(list)
    for key, value in values:
        groups[key].append(value)
    return {key: float(np.mean(group)) for key, group in groups.items()}
