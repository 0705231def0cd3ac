"""ROS 2 parameter files and `NAME:=VALUE` overrides, read as the node would get them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.delimited import open_text
from centroidal_ros.errors import SettingsError

_MAX_BYTES = 2**22
_MAX_ENTRIES, _MAX_DEPTH = 100_000, 20  # YAML aliases can make a small file a vast tree
_NODE = "centroidal"
_WILDCARDS = {"*": "/[^/]+", "**": "(/[^/]+)*"}


class _RosLoader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as ROS does and YAML 1.1 does not."""


_RosLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"),
    list("-+.0123456789"),
)


def parse_override(text: str) -> tuple[str, Any]:
    """The name and value of "NAME:=VALUE"."""
    name, assigns, value = text.partition(":=")
    if not assigns:
        raise SettingsError(f"-p {text} has to have the form NAME:=VALUE.")
    return name.strip().removeprefix("centroidal:"), _load(value, f"-p {name}") if value else ""


def read_parameter_file(path: Path, node: str = "") -> dict[str, Any]:
    """Dotted names and values for the node of this full name. Later ones win.

    Without a name, it is for `centroidal` in whichever namespace the file has.
    A file without `ros__parameters` is taken to hold the parameters themselves.
    """
    try:
        with open_text(path) as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read the parameter file {path}: {error.strerror}.") from None
    if len(content) > _MAX_BYTES:
        raise SettingsError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB for parameters.")
    tree = _load(content, str(path))
    if not isinstance(tree, dict):
        raise SettingsError(f"{path} holds no parameters.")
    plain, ours = {}, {}  # the values outside any node's section, and those in this node's
    others, named = set(), set()  # the sections of other nodes, and ours that have a namespace
    for count, (keys, value) in enumerate(_leaves(tree, (), path)):
        if count > _MAX_ENTRIES:
            raise SettingsError(f"{path} has over {_MAX_ENTRIES} entries.")
        if "ros__parameters" not in keys:
            plain[".".join(keys)] = value
            continue
        split = keys.index("ros__parameters")
        section = "/".join(key.strip("/") for key in keys[:split])
        if not _applies(section, node):
            others.add(section)
        elif keys[split + 1 :]:
            ours[".".join(keys[split + 1 :])] = value
            named |= {section} if "/" in section and "*" not in section else set()
    if len(named) > 1:
        raise SettingsError(f"{path} is for several nodes: {', '.join(sorted(named))}. Keep one.")
    if others and not ours:
        raise SettingsError(
            f"{path} has parameters for '{min(others)}', but none for '{node or _NODE}' or '/**'."
        )
    if plain and ours:
        raise SettingsError(f"{path} has '{min(plain)}' outside of ros__parameters.")
    return ours or plain


def _applies(section: str, node: str) -> bool:
    tokens = section.split("/")
    if not node or section == _NODE:
        return tokens[-1] in (_NODE, *_WILDCARDS)
    pattern = "".join(_WILDCARDS.get(token, "/" + re.escape(token)) for token in tokens)
    return bool(re.fullmatch(pattern, "/" + node.strip("/")))


def _load(content: str, source: str) -> Any:
    try:
        return yaml.load(content, _RosLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or error
        raise SettingsError(f"{source}{where} is not valid YAML: {problem}.") from None


def _leaves(tree: Any, keys: tuple[str, ...], path: Path) -> Iterator[tuple[tuple[str, ...], Any]]:
    if len(keys) > _MAX_DEPTH:
        raise SettingsError(f"{path} is nested too deeply.")
    if isinstance(tree, dict) and tree:
        for key, value in tree.items():
            yield from _leaves(value, (*keys, str(key)), path)
    else:
        yield keys, None if tree == {} else tree
