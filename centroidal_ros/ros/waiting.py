"""Waiting, for a limited time, until the other nodes of a launch listen."""

import time
from collections.abc import Callable, Sequence
from typing import Any

PATIENCE = 20.0  # [s]


class Listeners:
    """Nodes, by name, that have to subscribe to a topic before a run begins."""

    def __init__(
        self, node: Any, topic: str, names: Sequence[str], inform: Callable[[str], object]
    ) -> None:
        self._node, self._topic, self._inform = node, topic, inform
        self._missing, self._deadline = set(names), 0.0

    def ready(self) -> bool:
        """Whether all have subscribed, or the time since the first call is up."""
        if self._missing:
            found = self._node.get_subscriptions_info_by_topic(self._topic)
            self._missing -= {each.node_name for each in found}
        names = " and ".join(sorted(self._missing))
        if names and not self._deadline:
            self._deadline = time.monotonic() + PATIENCE
            self._inform(f"Waiting up to {PATIENCE:g} s for {names} to subscribe to {self._topic}.")
        elif names and time.monotonic() > self._deadline:
            self._missing.clear()
            self._inform(f"Going on without {names}.")
        return not self._missing
