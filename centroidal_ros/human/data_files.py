"""Finding and reading layouts and segment tables, built in or the user's own."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from centroidal_ros.delimited import open_text
from centroidal_ros.errors import InputError, SettingsError

DATA = Path(__file__).parent / "data"
MAX_BYTES = 1_000_000


def squeeze(name: str) -> str:
    """A name without case, spaces or punctuation, so that `COCO-17` matches `coco17`."""
    return re.sub(r"[\W_]", "", name.lower())


def is_path(value: str) -> bool:
    """Whether a parameter's value is meant as a file rather than a built-in name."""
    return "/" in value or bool(Path(value).suffix)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Give the path of a small file. A failure to read it becomes a `SettingsError`."""
    try:
        if path.expanduser().stat().st_size > MAX_BYTES:
            raise SettingsError(f"{path} is over {MAX_BYTES:,} bytes; is it the right file?")
        yield path.expanduser()
    except InputError as error:
        raise SettingsError(str(error)) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise SettingsError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def read_yaml(path: Path) -> Any:
    """The file's content, with every scalar left as text."""
    with reading(path) as found, open_text(found) as file:
        return yaml.load(file.read(MAX_BYTES), Loader=yaml.BaseLoader)
