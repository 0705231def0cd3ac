"""The ellipsoid that pictures the composite inertia."""

import itertools

import numpy as np

from centroidal_ros.core.arrays import Array

SCALINGS = ("uniform", "gyration", "sqrt_moment")
MIN_SEMI_AXIS = 1e-3  # [m]; a rod or plate would otherwise have no volume

# The 48 ways to relabel and flip three axes.
_TURNS = np.array(
    [
        np.eye(3)[:, order] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
)
_FLAT_TURNS = _TURNS.reshape(48, 9).T
# _PRODUCT[a][b] is the index of _TURNS[a] @ _TURNS[b].
_PRODUCT = ((_TURNS[:, None] @ _TURNS).reshape(48, 48, 9) @ _FLAT_TURNS).argmax(axis=-1).tolist()


def semi_axes(moments: Array, mass: float, scaling: str = "uniform") -> Array:
    """Semi-axes (..., 3) [m] along the principal axes that have `moments` (..., 3) [kg m²].

    `uniform` is the solid ellipsoid of equal mass and inertia, which has the body's own shape.
    `gyration` is √(λ/m) and `sqrt_moment` is √λ: both draw a standing person as a disc.
    """
    if scaling == "uniform":
        squares = 2.5 * (moments.sum(axis=-1, keepdims=True) - 2 * moments) / mass
    else:
        squares = moments / mass if scaling == "gyration" else moments
    return np.sqrt(np.maximum(squares, MIN_SEMI_AXIS**2))


class PrincipalAxes:
    """Follows the principal axes through time, so that they never flip or swap."""

    def __init__(self) -> None:
        self._axes = np.eye(3)

    def follow(self, inertia: Array) -> tuple[Array, Array]:
        """Moments (..., 3) and right-handed axes (..., 3, 3), as columns, of I_G (..., 3, 3).

        Each axis continues the one before it, so the moments are in no fixed order.
        """
        if np.isnan(inertia).any():
            return inertia[..., 0] * np.nan, np.broadcast_to(self._axes, inertia.shape)
        moments, axes = np.linalg.eigh(inertia.reshape(-1, 3, 3))
        before = np.concatenate((self._axes[None], axes[:-1]))
        # The best match is never a mirror image, so the axes stay right-handed.
        steps = ((axes.transpose(0, 2, 1) @ before).reshape(-1, 9) @ _FLAT_TURNS).argmax(axis=1)
        chained = itertools.accumulate(steps.tolist(), lambda total, step: _PRODUCT[step][total])
        turns = _TURNS[list(chained)]
        axes = axes @ turns
        self._axes = axes[-1]
        moments = moments[:, None] @ np.abs(turns)
        return moments.reshape(inertia.shape[:-1]), axes.reshape(inertia.shape)
