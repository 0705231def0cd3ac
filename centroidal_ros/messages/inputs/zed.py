"""The bodies of a Stereolabs ZED camera."""

from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.core.samples import Sample
from centroidal_ros.errors import InputError
from centroidal_ros.messages.fields import stamp_ns_of
from centroidal_ros.messages.inputs.skeleton import SkeletonIntake

_KEYPOINTS_BY_FORMAT = {0: 18, 1: 34, 2: 38}
# Tracking off, and OK. A body that is "searching" or "terminated" is a guess.
_SEEN_STATES = (0, 1)


class ZedIntake(SkeletonIntake):
    message_type = "zed_msgs/msg/ObjectsStamped"

    def _read_skeletons(self, message: Any) -> list[Sample]:
        bodies = {
            str(body.label_id): body
            for body in message.objects
            if body.tracking_state in _SEEN_STATES and _has_skeleton(body)
        }
        stamp_ns, frame = stamp_ns_of(message.header), message.header.frame_id
        return [
            self._sample(stamp_ns, frame, self._keypoints(bodies[person]), person)
            for person in self._follower.choose(bodies, stamp_ns)
        ]

    def _keypoints(self, body: Any) -> Array:
        count = _KEYPOINTS_BY_FORMAT.get(body.body_format)
        if count is None:
            raise InputError(
                f"The ZED's body_format is {body.body_format}; "
                "set body_tracking.body_format to BODY_18, BODY_34 or BODY_38."
            )
        if count != len(self._names):
            raise self._wrong_count(f"The ZED sends BODY_{count} (layout zed{count})")
        slots = body.skeleton_3d.keypoints[:count]  # there are always 70
        if len(slots) != count:
            raise self._wrong_count(f"The ZED's skeleton has {len(slots)} slots")
        positions = np.array([slot.kp for slot in slots], dtype=float)
        positions[~np.isfinite(positions).all(axis=1)] = np.nan
        return positions


def _has_skeleton(body: Any) -> bool:
    """Objects of the same type that are no bodies leave every slot at zero."""
    return any(np.isfinite(slot.kp).all() and any(slot.kp) for slot in body.skeleton_3d.keypoints)
