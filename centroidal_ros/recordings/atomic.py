"""Output that appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from centroidal_ros.errors import CentroidalError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path of the same name to write to, and move the result to `path` on success.

    A failure leaves `path` as it was. A folder replaces a folder, so the caller has to be sure
    that the old one may go. A device or pipe cannot be replaced and is given as it is.
    """
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        yield Path(path)
        return
    target = Path(os.path.realpath(path))  # write through a link, as open() would
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    except OSError as error:
        raise CentroidalError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        result = scratch / target.name
        yield result
        if target.exists() and target.is_dir() != result.is_dir():
            kind = "folder" if target.is_dir() else "file"
            raise CentroidalError(f"Cannot write {path}: a {kind} of that name is in the way.")
        if target.is_dir():
            target.rename(scratch / f"{target.name}.old")
        elif target.exists():
            shutil.copymode(target, result)
        result.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
