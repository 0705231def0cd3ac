"""Sorts one pass over a recording by person, in a temporary file, so that it need not be reread."""

import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from typing import Any


class Spool:
    def __init__(self, items: Iterable[tuple[str, Any]]) -> None:
        """From pairs of a person's name and a piece of their motion."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as we do)
        weakref.finalize(self, self._file.close)
        self.offsets: dict[str, array[int]] = {}
        for person, item in items:
            self.offsets.setdefault(person, array("q")).append(self._file.tell())
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def of(self, person: str) -> Iterator[Any]:
        for offset in self.offsets.get(person, ()):
            self._file.seek(offset)
            yield pickle.load(self._file)
