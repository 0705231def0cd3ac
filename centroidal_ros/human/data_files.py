"""Finding and reading layouts and segment tables, built in or the user's own."""

import re
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.errors import SettingsError

DATA = Path(__file__).parent / "data"
MAX_BYTES = 1_000_000


def squeeze(name: str) -> str:
    """A name without case, spaces or punctuation, so that `COCO-17` matches `coco17`."""
    return re.sub(r"[\W_]", "", name.lower())


def is_path(value: str) -> bool:
    """Whether a parameter's value is meant as a file rather than a built-in name."""
    return "/" in value or bool(Path(value).suffix)


def read_text(path: Path) -> str:
    """The file's text. Bytes that are not UTF-8 can only be in comments, or fail later."""
    try:
        with path.expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingsError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if len(text) > MAX_BYTES:
        raise SettingsError(f"{path} is over {MAX_BYTES:,} bytes; is it the right file?")
    if "\0" in text:
        raise SettingsError(f"{path} is UTF-16 or binary; save it as UTF-8 text.")
    return text


def read_yaml(path: Path) -> Any:
    """The file's content, with every scalar left as text."""
    try:
        return yaml.load(read_text(path), Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
