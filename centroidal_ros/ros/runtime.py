"""Starting, spinning and stopping a ROS 2 process."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from centroidal_ros.errors import CentroidalError, print_failure, require

rclpy = require("rclpy", "This command", "source your ROS 2 installation, or run `make setup`")

_POLL = 0.1  # [s] between looks at whether to stop
_FOR_LONG = 86_400.0  # [s]; without a timeout, the EventsExecutor can hang


class Session:
    """Spins nodes until they are done or a signal arrives."""

    def __init__(self) -> None:
        self.stopped = False
        try:
            from rclpy.experimental import EventsExecutor as Executor
        except ImportError:  # Humble
            from rclpy.executors import SingleThreadedExecutor as Executor  # type: ignore
        self.executor: Any = Executor()

    def stop(self, *_: object) -> None:
        self.stopped = True

    def spin(self, node: Any, until: Callable[[], object] = bool) -> None:
        """Run the node's callbacks until `until()` is true or the session is stopped.

        A timer looks at both, because returning from the executor would slow every message.
        """
        from rclpy.clock import Clock, ClockType

        def look() -> None:
            try:
                if not done.done() and (self.stopped or until()):
                    done.set_result(None)
            except CentroidalError as error:  # the executor would log it with a traceback
                done.set_exception(error)

        if node.executor is None:
            self.executor.add_node(node)
        done = rclpy.Future()
        timer = node.create_timer(_POLL, look, clock=Clock(clock_type=ClockType.STEADY_TIME))
        try:
            look()
            while not done.done():
                self.executor.spin_until_future_complete(done, _FOR_LONG)
            done.result()
        finally:
            node.destroy_timer(timer)


@contextlib.contextmanager
def ros_session(args: Sequence[str] | None = None) -> Iterator[Session]:
    """rclpy, initialised. Ctrl-C and SIGTERM stop the session between callbacks."""
    from rclpy.signals import SignalHandlerOptions

    try:
        rclpy.init(args=args, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise CentroidalError(f"Bad ROS arguments: {str(error).split(', at ')[0]}") from None
    session = Session()
    before = {each: signal.signal(each, session.stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield session
    finally:
        session.executor.shutdown()
        rclpy.try_shutdown()
        # ros2 launch passes Ctrl-C on a second time, which must not interrupt the exit.
        for each, handler in before.items():
            signal.signal(each, signal.SIG_IGN if session.stopped else handler)


def run_node(create: Callable[[], Any], until: Callable[[Any], object] = lambda node: False) -> int:
    """The whole life of a one-node process. Returns its exit code."""
    try:
        with ros_session() as session:
            node = create()
            try:
                session.spin(node, lambda: until(node))
            finally:
                session.executor.remove_node(node)
                node.destroy_node()
    except CentroidalError as error:
        print_failure(error)
        return 1
    except KeyboardInterrupt:
        pass
    return 0
