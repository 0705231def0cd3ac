"""Whether something other than the feet bears the body."""

import math
from collections.abc import Sequence

from centroidal_ros.contacts.statics import Statics
from centroidal_ros.contacts.terrain import Foot
from centroidal_ros.contacts.touch import FIRM_LOAD

LYING = "more of the body than its feet is on the ground"
LEANING = "the feet alone cannot bear the body where it is"
CARRIED = "the body is carried"

_LASTING_NS = 300_000_000


class OtherSupport:
    """Lying counts at once. Leaning and being carried have to last, since a stumble looks alike."""

    def __init__(self) -> None:
        self.reason = ""  # empty while the feet alone bear the body
        self._since_ns = math.inf

    def judge(self, stamp_ns: int, body: Statics, standing: Sequence[Foot], lies: bool) -> None:
        """Update `reason`, from the feet that touch and whether another part `lies` as low."""
        sign = LYING if lies else ""
        if body.load > FIRM_LOAD and not lies:
            sign = CARRIED if not standing else LEANING if body.is_beyond(standing) else ""
        self._since_ns = min(self._since_ns, stamp_ns) if sign else math.inf
        self.reason = sign if lies or stamp_ns - self._since_ns > _LASTING_NS else ""
