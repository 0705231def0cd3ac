"""Starting, spinning and stopping a ROS 2 process."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import rclpy as rclpy
from rclpy.signals import SignalHandlerOptions

from centroidal_ros.errors import CentroidalError, print_failure

_POLL = 0.1  # [s] between checks of whether to stop
PATIENCE = 20.0  # [s] that a run waits for its listeners, which may be slow to start
Inform = Callable[[str], object]  # shows a line to the user


class Session:
    """Spins nodes until they are done or a signal arrives."""

    def __init__(self) -> None:
        self.stopped = False
        self._interrupt = rclpy.Future()
        try:
            from rclpy.experimental import EventsExecutor as Executor
        except ImportError:  # Humble
            from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore
        self.executor: Any = Executor()

    def stop(self, *_: object) -> None:
        if not self.stopped:
            self.stopped = True
            # From a thread, since a signal may have interrupted us inside the future's lock.
            threading.Thread(target=self._interrupt.set_result, args=(None,)).start()

    def spin(self, node: Any, until: Callable[[], object] = bool, poll: float = _POLL) -> None:
        """Run the node's callbacks until `until()` is true or the session is stopped.

        It asks every `poll` [s] or, with the EventsExecutor, once no callback waits after that.
        """
        if node.executor is None:
            self.executor.add_node(node)
        # EventsExecutor.spin() can hang and ignore signals, and spin_once slows every message.
        while not until():
            self._interrupt = rclpy.Future()
            if self.stopped:
                return
            self.executor.spin_until_future_complete(self._interrupt, poll)


@contextlib.contextmanager
def ros_session(args: list[str] | None = None) -> Iterator[Session]:
    """rclpy, initialised. Ctrl-C and SIGTERM stop it between callbacks. Its nodes end with it."""
    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise CentroidalError(f"Bad ROS arguments: {str(error).split(', at ')[0]}") from None
    session = Session()
    before = {each: signal.signal(each, session.stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield session
    finally:
        for node in session.executor.get_nodes():
            session.executor.remove_node(node)
            node.destroy_node()
        session.executor.shutdown()
        rclpy.try_shutdown()
        # ros2 launch passes Ctrl-C on a second time, which must not interrupt the exit.
        for each, handler in before.items():
            signal.signal(each, signal.SIG_IGN if session.stopped else handler)


def run_node(
    create: Callable[[], Any], until: Callable[[Any], object] = lambda _: False, poll: float = _POLL
) -> int:
    """The whole life of a one-node process. Returns its exit code."""
    try:
        with ros_session() as session:
            node = create()
            session.spin(node, lambda: until(node), poll)
    except CentroidalError as error:
        print_failure(error)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


class Listeners:
    """Nodes, by name, that have to subscribe to a topic before a run begins."""

    def __init__(self, node: Any, topic: str, names: Sequence[str], inform: Inform) -> None:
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
