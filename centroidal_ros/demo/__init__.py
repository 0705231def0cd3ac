"""Synthetic motions and a small biped, for the demos and tests."""

from typing import Any


def node_parameters(body: str) -> dict[str, Any]:
    """What the node needs to know of the embedded motion, "human" or "robot"."""
    if body == "robot":
        from centroidal_ros.demo.biped import URDF_PATH

        return {"input": "joint_states", "urdf": str(URDF_PATH)}
    from centroidal_ros.demo.person import KEYPOINTS, MASS

    return {"input": "pose_array", "body_mass": MASS, "skeleton.keypoints": list(KEYPOINTS)}
