"""A quadratic program that is solved again at every step, with ProxQP."""

from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import require

proxqp = require("proxsuite", "The balance controller", "pip install proxsuite").proxqp

UNBOUNDED = 1e3  # a bound that no row comes near
_ACCURACY = 1e-6
_MAX_ITERATIONS = 60


class Unsolved(Exception):
    """The solver found no answer that meets the constraints."""


class RepeatedProgram:
    """Minimises ½ xᵀ H x + gᵀ x subject to lower ≤ C x ≤ upper, from the previous answer."""

    def __init__(self) -> None:
        self._solver: Any = None
        self._shape: tuple[int, ...] = ()

    def solve(
        self, hessian: Array, gradient: Array, rows: Array, lower: Array, upper: Array
    ) -> Array:
        """x, for a positive definite H and rows C of about unit size."""
        # In y = Lᵀ x the cost is a plain distance, which ProxQP solves in a few iterations
        # however far apart the tasks' weights are.
        to_x = np.linalg.inv(np.linalg.cholesky(hessian)).T
        free = -(gradient @ to_x)
        rows = rows @ to_x
        reached = rows @ free
        if (lower <= reached).all() and (reached <= upper).all():
            return to_x @ free
        scale = 1.0 / np.maximum(np.linalg.norm(rows, axis=1), 1e-9)
        problem = {
            "C": rows * scale[:, None],
            "l": (lower - reached) * scale,
            "u": (upper - reached) * scale,
        }
        if rows.shape == self._shape:
            self._solver.settings.initial_guess = proxqp.WARM_START_WITH_PREVIOUS_RESULT
            self._solver.update(**problem)
        else:
            self._start(problem)
        self._solver.solve()
        if self._solver.results.info.status != proxqp.PROXQP_SOLVED:
            self._shape = ()
            raise Unsolved(self._solver.results.info.status.name)
        return to_x @ (free + self._solver.results.x)

    def _start(self, problem: dict[str, Array]) -> None:
        count, size = self._shape = problem["C"].shape
        self._solver = proxqp.dense.QP(size, 0, count)
        self._solver.settings.eps_abs = _ACCURACY
        self._solver.settings.eps_primal_inf = 1e-14  # the default calls thin problems infeasible
        self._solver.settings.max_iter = _MAX_ITERATIONS
        self._solver.init(np.eye(size), np.zeros(size), compute_preconditioner=False, **problem)
