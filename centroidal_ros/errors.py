"""Failures that the user can fix. Each is one line: what came, what was wanted, what to try."""

import difflib
import importlib
import os
import sys
from collections.abc import Iterable, Sequence
from types import ModuleType

VERSION = "0.2.0"  # as in package.xml. Here, since any module may import this one


class CentroidalError(Exception):
    """Base class of every expected failure."""


class SettingsError(CentroidalError):
    """A parameter, segment table, layout or URDF is unusable. Stops start-up."""


class InputError(CentroidalError):
    """A message or recording is unusable."""


def print_failure(error: Exception | str) -> None:
    """Say it on stderr, in one line."""
    print("centroidal:", *str(error).split(), file=sys.stderr)


def closest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid name nearest to a wrong one, or else lists some."""
    names = list(valid)
    if match := difflib.get_close_matches(name, names, n=1):
        return f"Closest: '{match[0]}'."
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"


def first_few(items: Sequence[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")


def require(module: str, feature: str, install: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if install.startswith("pip install") and os.environ.get("ROS_DISTRO"):
            # Or pip may replace the numpy that ROS's binaries were built for.
            install += f" numpy=={importlib.import_module('numpy').__version__}"
        raise CentroidalError(f"{feature} needs {module} ({error}). Try: {install}") from None
