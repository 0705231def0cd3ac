"""Child processes for demos and benchmarks, whose DDS traffic stays on this machine."""

import contextlib
import functools
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

_GRACE = 10.0  # [s] between asking a process to end and killing it
_DOMAINS = 100  # higher ids have their ports among the ephemeral ones


def private_network() -> dict[str, str]:
    """Environment variables for loopback-only DDS in a domain of this process's own."""
    variables = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(_own_domain()),
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        variables["ROS_LOCALHOST_ONLY"] = "1"
    return variables


@functools.cache
def _own_domain() -> int:
    """A domain that no other caller on this machine has, for as long as this process lives.

    The claim is a TCP socket bound on loopback, at the number of the domain's first UDP port.
    """
    for turn in range(_DOMAINS):
        domain = 1 + (os.getpid() + turn) % _DOMAINS
        with contextlib.suppress(OSError), socket.socket() as claim:
            claim.bind(("127.0.0.1", 7400 + 250 * domain))
            claim.detach()  # it stays open
            break
    return domain


def ros_arguments(parameters: Mapping[str, Any]) -> list[str]:
    """Command-line arguments that set a node's parameters."""
    arguments = ["--ros-args"]
    for name, value in parameters.items():
        arguments += "-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"
    return arguments


@contextlib.contextmanager
def python_process(module: str, *arguments: object, **options: Any) -> Iterator[subprocess.Popen]:
    """Run `python -m module arguments`, and end it on leaving the block."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = subprocess.Popen(command, preexec_fn=_ignore_ctrl_c, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _ignore_ctrl_c() -> None:
    """Until a node installs its own handler: Ctrl-C during its imports would print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
