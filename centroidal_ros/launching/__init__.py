"""The launch files' work: from their `arguments` to `plans` of programs, and launch's `actions`."""
