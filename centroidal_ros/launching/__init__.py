"""What the launch files do: `arguments` to `plans` to `programs`, then launch's `actions`."""
