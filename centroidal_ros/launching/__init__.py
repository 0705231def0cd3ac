"""What the launch files do. Only `actions` imports launch; the rest runs without it."""
