"""The node's output topics for one body."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from centroidal_ros.core.state import CentroidalState
from centroidal_ros.messages.markers import MarkerTopic
from centroidal_ros.messages.outputs import Outputs

RECOUNT_AFTER = 0.1  # [s] between looks at which topics have subscribers

# For each of some topics, what makes its message from a state, and what sends that.
Burst = list[tuple[Callable[[CentroidalState, str], bytes | None], Callable[[bytes], None]]]


class Outbox:
    """Publishes states on those of the topics that have subscribers."""

    def __init__(
        self, outputs: Outputs, feet: Sequence[str], publisher: Callable[[str, str], Any]
    ) -> None:
        """`publisher` gives the rclpy publisher for a topic's name and type."""
        self.outputs = outputs
        self.latest: CentroidalState | None = None
        self._topics = [(e, publisher(e.name, e.type_name)) for e in outputs.topics(feet)]
        self._bursts: list[Burst] = []
        self._counted_at = -math.inf

    def publish(self, state: CentroidalState, world_frame: str) -> None:
        now = time.monotonic()
        if now - self._counted_at >= RECOUNT_AFTER:
            self._counted_at = now
            self._bursts = self._subscribed()
        for burst in self._bursts:
            ready = [(publish, encode(state, world_frame)) for encode, publish in burst]
            for publish, data in ready:
                if data:
                    publish(data)
        self.latest = state

    def judge_distribution(self) -> str:
        """Whether contact forces could supply the wrench, at the instants since the last call."""
        state, outputs, verdict = self.latest, self.outputs, "feasible"
        if state is None or not state.support.names or state.withheld:
            verdict = "not computed"
        elif not outputs.distribution(state).feasible or outputs.infeasible_splits:
            verdict = (
                "infeasible: no contact forces within the friction cones supply the wrench "
                f"(instants since the last report: {outputs.infeasible_splits})"
            )
        outputs.infeasible_splits = 0
        return verdict

    def _subscribed(self) -> list[Burst]:
        """The wrench goes first and the markers last. The rest go together, which wakes DDS's
        threads less often than one message at a time."""
        bursts: list[Burst] = [[], [], []]
        turn = 0
        for topic, publisher in self._topics:
            turn = 2 if topic.name == MarkerTopic.name else turn
            if publisher.handle.get_subscription_count():
                # Publisher.publish(bytes) ends in this call, and takes twice as long.
                bursts[turn].append((topic.encode, publisher.handle.publish_raw))
            turn = max(turn, 1)
        return [burst for burst in bursts if burst]
