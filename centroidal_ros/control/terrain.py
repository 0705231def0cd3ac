"""Rough ground for MuJoCo: square tiles, each on the floor's level or a step above it."""

from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array

TILE = 0.4  # [m] along each side
STEP = 0.03  # [m]
_SIDE = 8  # tiles, after which the pattern repeats
_BOX = (
    f'<body mocap="true" pos="0 0 -9"><geom type="box" size="{TILE / 2} {TILE / 2} {TILE / 2}" '
    'contype="0" conaffinity="1"/></body>'
)


class RoughGround:
    """It has no end: the raised tiles that a robot leaves behind are laid again ahead of it."""

    def __init__(self, seed: int) -> None:
        raised = np.random.default_rng(seed).permutation(_SIDE**2)[: _SIDE**2 // 2]
        self._centres = TILE * (np.column_stack(np.divmod(raised, _SIDE)) + 0.5)
        self.xml = _BOX * len(raised)

    def lay(self, data: Any, around: Array) -> None:
        """Move the tiles in an MjData to the robot at `around` (2,) [m]. The start stays level."""
        span = _SIDE * TILE
        centres = self._centres + span * np.round((around - self._centres) / span)
        tops = np.where(np.abs(centres).max(axis=1) < TILE, -STEP, STEP)
        data.mocap_pos = np.column_stack((centres, tops - TILE / 2))
