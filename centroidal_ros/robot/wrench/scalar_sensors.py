"""Loads from foot sensors that give one number each, in any unit and with any offset."""

import math
import statistics
from collections import deque

from centroidal_ros.core.arrays import Array

_SWING_READINGS, _FEWEST = 31, 3  # whose median is a sensor's offset
_MEAN_TIME = 1.0  # [s] over which the feet bear the weight, in any gait
_MEMORY = 60.0  # [s] for which that scale outlasts lying down or being carried
_NOISE = 2.0  # a weight reads more than this many usual steps between two readings


class ScalarSensors:
    """A foot in swing reads its offset, and on average the feet bear the weight."""

    def __init__(self, feet: int) -> None:
        self._swings: list[deque[float]] = [deque(maxlen=_SWING_READINGS) for _ in range(feet)]
        self._offsets = [0.0] * feet
        self._means = [0.0] * feet
        self._time = 0.0  # [s] in the means
        self._scale = 0.0  # the summed reading for the body's weight
        self._last = [0.0] * feet
        self._steps: deque[float] = deque(maxlen=_SWING_READINGS * feet)
        self._idle = False  # they read nothing but noise, as under a robot in a gantry

    def loads(self, readings: Array) -> list[float] | None:
        """Shares of the weight (F,); None until the sensors have read something."""
        if self._idle:
            return [0.0] * len(self._means)
        if self._scale <= 0.0:
            return None
        pairs = zip(readings.tolist(), self._offsets, strict=True)
        return [max(reading - offset, 0.0) / self._scale for reading, offset in pairs]

    def calibrate(self, step: float, readings: Array, swinging: list[bool]) -> None:
        """Take the readings (F,) that stand for the last `step` [s]."""
        self._time = min(self._time + step, _MEAN_TIME)
        for foot, reading in enumerate(readings.tolist()):
            self._means[foot] += (reading - self._means[foot]) * min(step / self._time, 1.0)
            self._steps.append(abs(reading - self._last[foot]))
            self._last[foot] = reading
            if swinging[foot]:
                self._swings[foot].append(reading)
                if len(self._swings[foot]) >= _FEWEST:
                    offset = statistics.median(self._swings[foot])
                    self._scale -= offset - self._offsets[foot]
                    self._offsets[foot] = offset
        kept = self._scale * math.exp(-step / _MEMORY) if self._time == _MEAN_TIME else 0.0
        self._scale = max(sum(self._means) - sum(self._offsets), kept)
        if len(self._steps) == self._steps.maxlen:
            noise = len(self._means) * statistics.median_low(self._steps)
            self._idle = noise > 0.0 and self._scale < _NOISE * noise
