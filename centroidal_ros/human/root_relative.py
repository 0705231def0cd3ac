"""Skeletons whose origin travels with the pelvis, so that they do not show where the body goes."""

from centroidal_ros.core.arrays import Array, Mask

# Shares of the trunk's length.
_PINNED = 0.02  # within which mid-hip counts as being at the origin
_ROOT_REACH = 0.3  # SMPL's root joint is about half that from mid-hip


def is_root_relative(keypoints: Array, picked: Array) -> Mask:
    """(...): whether the origin is at mid-hip, or at one of `keypoints` (..., K, 3) close to it."""
    hips = picked[..., 0, :] + picked[..., 1, :]
    trunk = picked[..., 2, :] + picked[..., 3, :] - hips
    offset, length = (hips * hips).sum(axis=-1), (trunk * trunk).sum(axis=-1)
    pinned = ~(offset > _PINNED**2 * length)  # or cannot be seen not to be
    near = offset < _ROOT_REACH**2 * length
    return pinned | (near & (keypoints == 0.0).all(axis=-1).any(axis=-1))
