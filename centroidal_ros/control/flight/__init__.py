"""A quadrotor that hovers on the node's topics while its arm swings."""
