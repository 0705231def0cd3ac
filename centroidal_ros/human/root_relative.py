"""Skeletons whose origin travels with the pelvis, so that they do not show where the body goes."""

from centroidal_ros.core.arrays import Array, Mask
from centroidal_ros.human.observation import is_pinned

_ROOT_REACH = 0.3  # share of the trunk's length; SMPL's root joint is about half that from mid-hip


def is_root_relative(keypoints: Array, picked: Array) -> Mask:
    """(...): whether the origin is at mid-hip, or at one of `keypoints` (..., K, 3) close to it."""
    hips = picked[..., 0, :] + picked[..., 1, :]
    trunk = picked[..., 2, :] + picked[..., 3, :] - hips
    near = (hips * hips).sum(axis=-1) < _ROOT_REACH**2 * (trunk * trunk).sum(axis=-1)
    return is_pinned(picked) | (near & (keypoints == 0.0).all(axis=-1).any(axis=-1))
