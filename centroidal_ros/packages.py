"""Where the files that a description names are, with or without a sourced ROS workspace."""

import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree


@functools.cache  # a description names its package once for each mesh
def find_package(name: str, near: Path | None = None) -> Path | None:
    """A package's folder: the sourced one, else one around the folder `near`."""
    sourced = [Path(prefix, "share", name) for prefix in _listed("AMENT_PREFIX_PATH")]
    sourced += [Path(folder, name) for folder in _listed("ROS_PACKAGE_PATH")]
    return next(filter(os.path.isdir, itertools.chain(sourced, _nearby(name, near))), None)


def find_mesh(address: str, near: Path | None = None) -> Path | None:
    """The file behind a path, `file://` or `package://`, for a description in the folder `near`."""
    path = address.removeprefix("file://")
    folders = [near, *near.parents] if near else []
    if address.startswith("package://"):
        name, _, path = address.removeprefix("package://").partition("/")
        # A package that was copied or renamed still has its meshes around its description.
        folders = [package, *folders] if (package := find_package(name, near)) else folders
    files = [Path(path)] if os.path.isabs(path) else [folder / path for folder in folders]
    return next(filter(os.path.isfile, files), None)


def _listed(variable: str) -> list[str]:
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def _nearby(name: str, near: Path | None) -> Iterator[Path]:
    """Above `near`, beside what is above it, or up to three folders deep in the same `src`."""
    for folder in [near, *near.parents] if near else []:
        manifests = [folder / "package.xml"]
        if folder.name == "src":
            manifests += [x for n in (1, 2, 3) for x in folder.glob("*/" * n + "package.xml")]
        yield from (each.parent for each in manifests if _package_name(each) == name)
        yield folder if folder.name == name else folder / name


def _package_name(manifest: Path) -> str:
    try:
        return ElementTree.parse(manifest).findtext("name", "").strip()
    except (OSError, ElementTree.ParseError):
        return ""
