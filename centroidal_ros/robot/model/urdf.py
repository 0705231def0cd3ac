"""Reads a URDF or xacro file into URDF text."""

import contextlib
import io
import json
import re
from pathlib import Path

from centroidal_ros.errors import SettingsError, require

MAX_BYTES = 32 << 20
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}  # so that such names stay whole


def read_urdf(path: str | Path) -> str:
    """The URDF in a file, with any xacro expanded."""
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"Cannot read the URDF {file}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise SettingsError(f"{file} is over {MAX_BYTES >> 20} MB, too large for a URDF.")
    text = content.decode(json.detect_encoding(content), "surrogateescape").translate(_LATIN_1)
    # Expanded files often keep the namespace, so look for its use.
    uses_xacro = re.search(r"<xacro:|\$\{", re.sub(r"(?s)<!--.*?-->", "", text))
    return _expand(file) if uses_xacro or file.suffix == ".xacro" else text


def _expand(file: Path) -> str:
    xacro = require("xacro", f"Reading {file.name}", "pip install xacro")
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return str(xacro.process_file(str(file)).toxml())
    except Exception as error:  # xacro evaluates expressions, so it can raise anything
        raise SettingsError(f"xacro cannot expand {file}: {' '.join(str(error).split())}") from None
