"""Reads a URDF, xacro or MJCF file into URDF text, which is what ROS passes around."""

import contextlib
import functools
import html
import io
import re
from pathlib import Path

from centroidal_ros.delimited import open_text
from centroidal_ros.errors import SettingsError, require
from centroidal_ros.packages import find_mesh, find_package

MAX_BYTES = 32 << 20
_MESH = re.compile(r"""(<mesh\s[^<>]*?filename\s*=\s*)(["'])(.*?)\2""")


def read_urdf(path: str | Path) -> str:
    """The robot in a file, as a URDF whose meshes can be found without knowing that file."""
    file = Path(path).expanduser()
    try:
        with open_text(file) as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read the URDF {file}: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise SettingsError(f"{file} is over {MAX_BYTES >> 20} MB, too large for a URDF.")
    find_package.cache_clear()
    markup = re.sub(r"(?s)<!--.*?-->|<\?.*?\?>", "", text).lstrip()
    if re.match(r"(?s)(<!DOCTYPE.*?>\s*)?<mujoco", markup):
        from centroidal_ros.robot.model.mjcf import mjcf_as_urdf

        return mjcf_as_urdf(file)
    # Expanded files often keep the namespace, so look for its use.
    if re.search(r"<xacro:|\$\{", markup) or file.suffix == ".xacro":
        text = _expand(file)
    return _MESH.sub(functools.partial(_located, file.resolve().parent), text)


def _located(folder: Path, mesh: re.Match[str]) -> str:
    address = html.unescape(mesh[3])
    if find_mesh(address) or not (file := find_mesh(address, folder)):
        return mesh[0]
    return f'{mesh[1]}"file://{html.escape(str(file))}"'


def _expand(file: Path) -> str:
    from unittest.mock import patch  # slow to import

    xacro = require("xacro", f"Reading {file.name}", "pip install xacro")
    lookups = require("xacro.substitution_args", f"Reading {file.name}", "pip install xacro")

    def find(name: str) -> str:
        if not (package := find_package(name, file.resolve().parent)):
            raise LookupError(
                f"$(find {name}) finds no such package. Source its workspace, or put it beside "
                "this file's own package."
            )
        return str(package)

    try:
        # xacro has no hook for $(find), and its own needs a sourced workspace.
        with patch.object(lookups, "_eval_find", find), contextlib.redirect_stderr(io.StringIO()):
            return str(xacro.process_file(str(file)).toxml())
    except Exception as error:  # xacro evaluates expressions, so it can raise anything
        raise SettingsError(f"xacro cannot expand {file}: {' '.join(str(error).split())}") from None
