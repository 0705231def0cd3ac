"""The nodes that ours is measured against."""
