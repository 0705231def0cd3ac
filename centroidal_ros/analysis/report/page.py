"""Writes the page. Its script draws everything from one block of JSON, and sets names as text."""

import html
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import VERSION
from centroidal_ros.recordings.atomic import replacing, starts_like

# In the order in which they run, as one script.
_SCRIPTS = "dom player chart figure table timeline camera floor scene above gait findings main"


@dataclass
class Place:
    """Where a click leads."""

    start: float  # [s]
    end: float  # [s]
    label: str = ""
    part: str = ""  # the joint or foot that the view marks
    colour: str | None = None  # of its bar, if not the row's
    name: str = ""  # of what happens there, as the view captions it
    at: float | None = None  # [s]: the instant to show, if not the start


@dataclass
class Tile:
    """A headline figure, which is also a column of the ranking."""

    label: str
    text: str  # with its unit
    value: float | str | None  # what it sorts by
    place: Place | None = None
    detail: str = ""
    doubt: str | None = None  # the warning that makes it doubtful


@dataclass
class Statement:
    level: str  # "fault", "ok", "note", "gap", "push" or "bout"
    text: str
    places: list[Place] = field(default_factory=list)
    doubt: str | None = None


@dataclass
class Strip:
    """A row of bars above the plots."""

    label: str
    colour: str  # a key of the script's colours
    bars: list[Place]


@dataclass
class Section:
    """One recording or clip."""

    name: str
    aliases: list[str] = field(default_factory=list)  # other names that a link may give
    about: str = ""
    warnings: list[str] = field(default_factory=list)
    tiles: list[Tile] = field(default_factory=list)
    findings: list[Statement] = field(default_factory=list)
    strips: list[Strip] = field(default_factory=list)
    fps: float | None = None  # of a clip, whose frames are numbered
    motion: dict[str, Any] | None = None  # from `Motion.data`
    gait: dict[str, Any] | None = None  # from `recordings._gait_data`


def is_page(path: Path) -> bool:
    """Whether a report may replace this file."""
    ours = rb'<!doctype html>.*<p class="brand">centroidal_ros '
    return path.is_file() and starts_like(path, ours)


def write_page(
    path: Path, title: str, noun: str, sections: Sequence[Section], remark: str = ""
) -> None:
    """One file that needs no network. It opens on the first section; several get a table.

    `noun` is what a section is, and names it in a link: "file" or "clip".
    """
    assets = resources.files(__package__) / "assets"
    content = {"remark": remark, "noun": noun, "sections": sections}
    data = json.dumps(content, default=vars, separators=(",", ":"), allow_nan=False)
    parts = {
        "title": html.escape(title),
        "version": VERSION,
        "style": (assets / "page.css").read_text("utf-8"),
        # Without a "<", no name can close the script element that holds it.
        "data": data.replace("<", r"\u003c"),
        "script": "\n".join((assets / f"{n}.js").read_text("utf-8") for n in _SCRIPTS.split()),
    }
    template = (assets / "page.html").read_text("utf-8")
    page = re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], template)
    with replacing(path, is_page) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def json_numbers(values: Array, decimals: int = 0) -> Any:
    """Nested lists of short numbers, with None where JSON has no number."""
    defined = np.abs(values) < 1e15
    rounded = np.round(np.where(defined, values, 0.0), decimals)
    numbers = rounded.astype(float if decimals else np.int64).astype(object)
    numbers[~defined] = None
    return numbers.tolist()
