"""A biped that stands while its ankles and trunk suffice, steps when they do not, and walks."""

import math
from typing import NamedTuple

import numpy as np

from centroidal_ros.control.legged.balance import Balance, vertical_force
from centroidal_ros.control.legged.stepping import SteppingController, sole_rectangle
from centroidal_ros.control.legged.whole_body import UNBOUNDED, Goal, Priorities, RepeatedProgram
from centroidal_ros.control.plant import Plant, half_planes, outline, rotation
from centroidal_ros.control.wiring import PERIOD, Feedback
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import margin
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.library import pin

# With time in units of 1/ω, the XCoM ξ runs from the ZMP p as ξ̇ = ξ − p. It stays bounded only if
# it is the mean of all future p, weighted by e⁻ᵗ (Scianca et al. 2020). The unknowns are the next
# footholds, and in each phase of the gait the ZMP's offset from the feet (Herdt et al. 2010).
# Lengths are in CoM heights.
STEPS = 3  # that are planned
ZMP_WEIGHT = 10.0  # of its offset, for each unit of time; a foothold's departure weighs 1
XCOM_WEIGHT = 1e4  # of the XCoM's distance from the future ZMP's mean
SOLE_SHARE = 0.85, 0.5  # of a sole that the ZMP may use: now, and in the phases to come
LONGEST, WIDEST = 0.7, 0.65  # of a step
GAP = 0.06  # between the soles, so that the legs never cross


class GaitPreview(NamedTuple):
    """The gait from now on, in the world frame."""

    stance: Array  # (2,): the foot that stays
    side: float  # of the foot that steps next: 1 for the left, −1 for the right
    yaws: Array  # (STEPS + 1,) [rad] of the foot that stays and of each foothold
    support: Array  # (C, 2), counter-clockwise, now
    pause: float  # left until the foot lifts
    remaining: float  # of its swing
    timing: tuple[float, float]  # of later steps: the double support, and the swing
    velocity: Array  # (2,), in the heading's axes


class FootstepPlan(NamedTuple):
    zmp: Array  # (2,), to apply now
    footholds: Array  # (STEPS, 2)
    cost: float


class FootstepMpc:
    """For soles of `half_sole` (2,) in length and width, which stand `width` apart."""

    def __init__(self, half_sole: Array, width: float) -> None:
        self._half_sole, self._width = half_sole, width
        self._narrowest = 2 * half_sole[1] + GAP
        self._program = RepeatedProgram()

    def plan(self, xcom: Array, walk: GaitPreview) -> FootstepPlan:
        # Each point is a linear form of the unknowns, measured from the foot that stays.
        # The unknowns are the steps, then the ZMP's offsets, in the axes of the foot before.
        rotations = [rotation(yaw) for yaw in walk.yaws]
        unknowns = np.eye(4 * STEPS + 4).reshape(-1, 2, 4 * STEPS + 4)
        feet = np.cumsum([rotations[k] @ unknowns[k] for k in range(STEPS)], axis=0)
        now, first = unknowns[STEPS], rotations[0] @ unknowns[STEPS + 1]
        phases = [(walk.pause, now), (walk.remaining, first if walk.pause else now)]
        for k, foot in enumerate(feet):
            before = feet[k - 1] if k else 0.0
            phases.append((walk.timing[0], (before + foot) / 2))
            phases.append((walk.timing[1], foot + rotations[k + 1] @ unknowns[STEPS + 2 + k]))
        mean_zmp, weight = np.zeros_like(now), 1.0
        for duration, zmp in phases:
            mean_zmp += weight * (1.0 - math.exp(-duration)) * zmp
            weight *= math.exp(-duration)
        mean_zmp += weight * feet[-1]

        steps, shortest, longest = self._steps(walk)
        middle = walk.support.mean(axis=0) - walk.stance
        # In double support, the ZMP is free to go where it starts the next step best.
        times = (walk.pause / 10 or walk.remaining, walk.remaining, *[walk.timing[1]] * STEPS)
        weights = np.repeat((*[1.0] * STEPS, *ZMP_WEIGHT * np.array(times)), 2)
        nominal = np.concatenate((steps.ravel(), middle, np.zeros(2 * STEPS + 2)))
        error = xcom - walk.stance - mean_zmp @ nominal
        normals, offsets = half_planes(SOLE_SHARE[0] * (walk.support - walk.stance - middle), 0.0)
        room = np.tile(SOLE_SHARE[1] * self._half_sole, STEPS + 1)
        change = self._program.solve(
            np.diag(weights) + XCOM_WEIGHT * mean_zmp.T @ mean_zmp,
            -XCOM_WEIGHT * error @ mean_zmp,
            np.vstack((*unknowns[:STEPS], *unknowns[STEPS + 1 :], normals @ now)),
            np.concatenate(((shortest - steps).ravel(), -room, np.full(len(offsets), -UNBOUNDED))),
            np.concatenate(((longest - steps).ravel(), room, offsets)),
        )
        cost = weights @ change**2 + XCOM_WEIGHT * np.sum((mean_zmp @ change - error) ** 2)
        best = nominal + change
        return FootstepPlan(walk.stance + now @ best, walk.stance + feet @ best, float(cost))

    def _steps(self, walk: GaitPreview) -> tuple[Array, Array, Array]:
        """Each step (STEPS, 2) as the velocity has it, and its lower and upper bounds."""
        sides = walk.side * (-1.0) ** np.arange(STEPS)
        forwards, leftwards = sum(walk.timing) * walk.velocity
        # A sole that is turned reaches further towards the other.
        narrowest = self._narrowest + self._half_sole[0] * np.abs(np.sin(np.diff(walk.yaws)))
        width = np.maximum(self._width, narrowest + abs(leftwards))
        across = np.sort(sides * np.array((narrowest, np.full(STEPS, WIDEST))), axis=0)
        along = np.ones(STEPS)
        return (
            np.column_stack((forwards * along, leftwards + sides * width)),
            np.column_stack((-LONGEST * along, across[0])),
            np.column_stack((LONGEST * along, across[1])),
        )


# Times are in 1/ω, which is 0.26 s for the G1, and lengths in CoM heights.
SWING, QUICKEST_SWING = 1.3, 0.9
DOUBLE_SUPPORT, WEIGHT_SHIFT = 0.2, 1.2  # between two steps, and before the first of a walk
URGENT_COST = 0.04  # the MPC's cost from which steps are hurried
OVERSHOOT = 0.01  # of the XCoM past the toes or heels, which calls for a step
FAR_OVERSHOOT = 0.05  # past any edge, likewise
STOP_MARGIN = 0.04  # of the XCoM inside the support, from which it can stand again
ALIGNMENT = 0.08  # how far from side by side the feet may then be
CROUCH = 0.35  # the CoM sinks by this times the square of a step's length, to keep it in reach
# With the ZMP and the load given, the trunk's attitude decides the horizontal force.
WALKING = Priorities(momentum=(0.0, 0.0, 1.0, 10.0, 10.0, 0.1), posture=(30.0, 0.3, 5.0))


class BipedController(SteppingController):
    FASTEST, LIFT, LANDING_SPEED = (0.25, 0.08, 0.2), 0.08, 0.08

    def __init__(self, plant: Plant) -> None:
        if len(plant.soles) != 2:
            raise SettingsError(f"Stepping on flat soles needs two feet, not {len(plant.soles)}.")
        super().__init__(plant, ((0,), (1,)))
        self._width = abs(self._stance[0, 1] - self._stance[1, 1]) / plant.height
        self._mpc = FootstepMpc(plant.half_sole / plant.height, self._width)
        self._balance: Balance | None = None  # while it stands

    def _plan(self, feedback: Feedback, posture_error: Array) -> Goal:
        plant, gait = self._plant, self._gait
        # The momentum about the ground, which a swinging leg leaves alone (Gong and Grizzle 2021).
        spin = feedback.momentum[[4, 3]] * (1.0, -1.0) / plant.height
        velocity = (feedback.momentum[:2] + spin) / feedback.mass
        xcom = (feedback.com[:2] + velocity / plant.frequency) / plant.height
        if not self._stepping:
            if self._must_step(feedback, plant.height * xcom):
                self._start(xcom, 0.0, QUICKEST_SWING)
            elif self._moving:
                self._start(xcom, WEIGHT_SHIFT, SWING)
        pause = DOUBLE_SUPPORT / plant.frequency
        if self._stepping and gait.advance(self._feet, feedback.contacts, pause):
            gait.duration = SWING / plant.frequency
            self._stepping = self._moving or not self._can_stop(xcom)
        if self._stepping:
            return self._step(feedback, posture_error, xcom)
        return self._stand(feedback, posture_error)

    def _stand(self, feedback: Feedback, posture_error: Array) -> Goal:
        """Balance in place, at the level of the feet, and on both even if one is unloaded."""
        plant, soles = self._plant, outline(self._body.corners)
        if self._balance is None:
            self.footholds, self._heading = np.empty((0, 4)), self._feet[:, 3].mean()
            turn = pin.rpy.rpyToMatrix(0.0, 0.0, self._heading)
            base = self._feet[:, :3].mean(axis=0) + turn @ (plant.standing[:3] - plant.com)
            self._balance = Balance(plant, soles, pin.SE3ToXYZQUAT(pin.SE3(turn, base)))
        feedback = feedback._replace(support=soles.tolist())
        swing = self._body.momentum_matrix[3:] @ posture_error
        wrench = self._balance.wrench(feedback, swing, self.solution, self._ground)
        return Goal(wrench, posture_error, ground=self._ground)

    def _must_step(self, feedback: Feedback, xcom: Array) -> bool:
        """Sideways it steps later: the legs may not cross, so a step gains little there."""
        plant, soles = self._plant, outline(self._body.corners).tolist()
        middle, ahead = np.mean(soles, axis=0), rotation(self._heading)[:, 0]
        fore_aft = middle + ahead * (ahead @ (xcom - middle))
        plain = feedback.com[:2] + feedback.momentum[:2] / (feedback.mass * plant.frequency)
        return (
            margin(soles, fore_aft.tolist()) < -OVERSHOOT * plant.height
            or margin(soles, plain.tolist()) < -FAR_OVERSHOOT * plant.height
        )

    def _start(self, xcom: Array, pause: float, swing: float) -> None:
        """Begin with the foot whose plan costs less."""
        gait, frequency = self._gait, self._plant.frequency
        gait.pause, gait.duration = pause / frequency, swing / frequency
        gait.turn = min((0, 1), key=lambda foot: self._footsteps(xcom, foot)[0].cost)
        self._stepping, self._balance = True, None

    def _can_stop(self, xcom: Array) -> bool:
        height = self._plant.height
        apart = (self._feet[0, :2] - self._feet[1, :2]) @ rotation(self._heading) / height
        aligned = abs(apart[0]) < ALIGNMENT and abs(abs(apart[1]) - self._width) < ALIGNMENT
        inside = margin(outline(self._body.corners).tolist(), (height * xcom).tolist())
        return aligned and inside > STOP_MARGIN * height

    def _step(self, feedback: Feedback, posture_error: Array, xcom: Array) -> Goal:
        plant, gait, com = self._plant, self._gait, feedback.com
        steps, yaws = self._footsteps(xcom, gait.turn)
        stance = self._feet[1 - gait.turn]
        if steps.cost > URGENT_COST:
            gait.duration = max(gait.duration - PERIOD, QUICKEST_SWING / plant.frequency)
        places = plant.height * steps.footholds
        self.footholds = np.column_stack((places, np.full(STEPS, stance[2]), yaws[1:]))
        for swing in gait.swings.values():
            swing[1] = self.footholds[0]
        reach = np.vstack((self._feet[gait.turn, :2], places[0])) - stance[:2]
        crouch = CROUCH * ((reach**2).sum(axis=1).max() / plant.height**2 - self._width**2)
        height = com[2] - self._ground
        load = vertical_force(feedback, height - plant.height * (1.0 - max(crouch, 0.0)), plant)
        lean = (com[:2] - plant.height * steps.zmp) / max(com[2] - stance[2], plant.height / 2)
        wrench = load * np.array((*lean, 1.0, 0.0, 0.0, 0.0))
        return Goal(wrench, posture_error, WALKING, stance[2])

    def _footsteps(self, xcom: Array, foot: int) -> tuple[FootstepPlan, Array]:
        """If `foot` is the next to land. With the yaws of the other foot and of the footholds."""
        plant, gait = self._plant, self._gait
        frequency, stance = plant.frequency, self._feet[1 - foot]
        period = (DOUBLE_SUPPORT + SWING) / frequency
        times = gait.pause + gait.remaining + period * (np.arange(STEPS) + 0.5)
        yaws = np.append(stance[3], self._heading + self._twist[2] * times)
        sole = sole_rectangle(plant.half_sole, stance)[:, :2]
        walk = GaitPreview(
            stance=stance[:2] / plant.height,
            side=np.sign(self._stance[foot, 1] - self._stance[1 - foot, 1]),
            yaws=yaws,
            support=(outline(self._body.corners) if gait.pause else sole) / plant.height,
            pause=gait.pause * frequency,
            remaining=gait.remaining * frequency,
            timing=(DOUBLE_SUPPORT, gait.duration * frequency),
            velocity=self._velocity / (frequency * plant.height),
        )
        return self._mpc.plan(xcom, walk), yaws
