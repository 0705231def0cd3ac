"""A biped that stands while its ankles and trunk suffice, steps when they do not, and walks."""

import numpy as np

from centroidal_ros.control.feedback import Feedback
from centroidal_ros.control.legged.balance import BalanceController, vertical_force
from centroidal_ros.control.legged.gait import rotation
from centroidal_ros.control.legged.mpc import STEPS, FootstepMpc, Steps, Walk
from centroidal_ros.control.legged.stepping import SteppingController
from centroidal_ros.control.legged.whole_body import Goal, Priorities
from centroidal_ros.control.plant import Plant, sole_corners
from centroidal_ros.control.wiring import PERIOD
from centroidal_ros.core.arrays import Array
from centroidal_ros.core.support import Point, convex_hull, margin
from centroidal_ros.errors import SettingsError
from centroidal_ros.robot.model.library import pin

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
WALKING = Priorities(momentum=(0.0, 0.0, 1.0, 10.0, 10.0, 0.1), trunk=30.0, legs=0.3, others=5.0)


class BipedController(SteppingController):
    FASTEST = 0.25, 0.08, 0.2
    LIFT = 0.08
    LANDING_SPEED = 0.08

    def __init__(self, plant: Plant) -> None:
        if len(plant.soles) != 2:
            raise SettingsError(f"Stepping on flat soles needs two feet, not {len(plant.soles)}.")
        super().__init__(plant, ((0,), (1,)))
        self._width = abs(self._stance[0, 1] - self._stance[1, 1]) / plant.height
        self._sole = plant.half_sole * ((1, 1), (-1, 1), (-1, -1), (1, -1))
        self._mpc = FootstepMpc(plant.half_sole / plant.height, self._width)
        self._standing: BalanceController | None = None

    def _goal(self, feedback: Feedback, goal: Goal) -> Goal:
        plant, gait = self._plant, self._gait
        # The momentum about the ground, which a swinging leg leaves alone (Gong and Grizzle 2021).
        spin = feedback.momentum[[4, 3]] * (1.0, -1.0) / plant.height
        velocity = (feedback.momentum[:2] + spin) / feedback.mass
        xcom = (feedback.com[:2] + velocity / plant.frequency) / plant.height
        if not self._stepping:
            if self._must_step(feedback, plant.height * xcom):
                self._start(xcom, 0.0, QUICKEST_SWING)
            elif self._course.moving:
                self._start(xcom, WEIGHT_SHIFT, SWING)
        if self._stepping and gait.advance(
            self._feet, feedback.contacts, DOUBLE_SUPPORT / plant.frequency
        ):
            gait.duration = SWING / plant.frequency
            self._stepping = self._course.moving or not self._can_stop(xcom)
        return self._step(feedback, goal, xcom) if self._stepping else self._stand(feedback, goal)

    def _stand(self, feedback: Feedback, goal: Goal) -> Goal:
        """Balance in place, at the level of the feet, and on both even if one is unloaded."""
        plant, lowered = self._plant, feedback.com - (0.0, 0.0, self._ground)
        feedback = feedback._replace(com=lowered, support=self._outline())
        if self._standing is None:
            self.footholds = np.empty((0, 4))
            self._course.heading = heading = self._feet[:, 3].mean()
            turn = pin.rpy.rpyToMatrix(0.0, 0.0, heading)
            base = self._feet[:, :3].mean(axis=0) + turn @ (plant.standing[:3] - plant.com)
            self._standing = BalanceController(plant)
            self._standing.settle(feedback.support, pin.SE3ToXYZQUAT(pin.SE3(turn, base)))
        plan = self.plan and self.plan._replace(corners=self.plan.corners - (0, 0, self._ground))
        swing = goal.momentum_matrix[3:] @ goal.posture_error
        wrench = self._standing.wrench(feedback, swing, plan)
        return goal._replace(wrench=wrench, ground=self._ground)

    def _must_step(self, feedback: Feedback, xcom: Array) -> bool:
        """Sideways it steps later: the legs may not cross, so a step gains little there."""
        plant, outline = self._plant, self._outline()
        middle, ahead = np.mean(outline, axis=0), rotation(self._course.heading)[:, 0]
        fore_aft = middle + ahead * (ahead @ (xcom - middle))
        plain = feedback.com[:2] + feedback.momentum[:2] / (feedback.mass * plant.frequency)
        return (
            margin(outline, fore_aft.tolist()) < -OVERSHOOT * plant.height
            or margin(outline, plain.tolist()) < -FAR_OVERSHOOT * plant.height
        )

    def _start(self, xcom: Array, pause: float, swing: float) -> None:
        """Begin with the foot whose plan costs less."""
        gait, frequency = self._gait, self._plant.frequency
        gait.pause, gait.duration = pause / frequency, swing / frequency
        gait.turn = min((0, 1), key=lambda foot: self._plan(xcom, foot)[0].cost)
        self._stepping, self._standing = True, None

    def _can_stop(self, xcom: Array) -> bool:
        height = self._plant.height
        apart = (self._feet[0, :2] - self._feet[1, :2]) @ rotation(self._course.heading) / height
        aligned = abs(apart[0]) < ALIGNMENT and abs(abs(apart[1]) - self._width) < ALIGNMENT
        inside = margin(self._outline(), (height * xcom).tolist())
        return aligned and inside > STOP_MARGIN * height

    def _step(self, feedback: Feedback, goal: Goal, xcom: Array) -> Goal:
        plant, gait, com = self._plant, self._gait, feedback.com
        steps, yaws = self._plan(xcom, gait.turn)
        stance = self._feet[1 - gait.turn]
        if steps.cost > URGENT_COST:
            gait.duration = max(gait.duration - PERIOD, QUICKEST_SWING / plant.frequency)
        places = plant.height * steps.footholds
        self.footholds = np.column_stack((places, np.full(STEPS, stance[2]), yaws[1:]))
        for swing in gait.swings.values():
            swing.end = self.footholds[0]
        reach = np.vstack((self._feet[gait.turn, :2], places[0])) - stance[:2]
        crouch = CROUCH * ((reach**2).sum(axis=1).max() / plant.height**2 - self._width**2)
        height = com[2] - self._ground
        load = vertical_force(feedback, height - plant.height * (1.0 - max(crouch, 0.0)), plant)
        lean = (com[:2] - plant.height * steps.zmp) / max(com[2] - stance[2], plant.height / 2)
        wrench = load * np.array((*lean, 1.0, 0.0, 0.0, 0.0))
        return goal._replace(wrench=wrench, priorities=WALKING, ground=stance[2])

    def _plan(self, xcom: Array, foot: int) -> tuple[Steps, Array]:
        """If `foot` is the next to land. With the yaws of the other foot and of the footholds."""
        plant, gait, course = self._plant, self._gait, self._course
        frequency, stance = plant.frequency, self._feet[1 - foot]
        period = (DOUBLE_SUPPORT + SWING) / frequency
        times = gait.pause + gait.remaining + period * (np.arange(STEPS) + 0.5)
        yaws = np.append(stance[3], course.heading + course.yaw_rate * times)
        sole = stance[:2] + self._sole @ rotation(stance[3]).T
        walk = Walk(
            stance=stance[:2] / plant.height,
            side=np.sign(self._stance[foot, 1] - self._stance[1 - foot, 1]),
            yaws=yaws,
            support=np.array(self._outline() if gait.pause else sole) / plant.height,
            pause=gait.pause * frequency,
            remaining=gait.remaining * frequency,
            timing=(DOUBLE_SUPPORT, gait.duration * frequency),
            velocity=course.velocity / (frequency * plant.height),
        )
        return self._mpc.plan(xcom, walk), yaws

    def _outline(self) -> list[Point]:
        """Of both soles, from above."""
        corners = sole_corners(self._data, self._plant.foot_frames, self._plant.soles)
        return convex_hull([(x, y) for x, y, _ in corners.tolist()])
