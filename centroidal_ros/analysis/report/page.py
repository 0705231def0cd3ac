"""Writes the page. Its script draws everything from one block of JSON, and sets names as text."""

import html
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from types import ModuleType
from typing import Any

from centroidal_ros import __version__
from centroidal_ros.errors import require
from centroidal_ros.recordings.atomic import replacing


@dataclass
class Section:
    """One recording or clip."""

    name: str
    figures: dict[str, str] = field(default_factory=dict)  # by label, with their units
    findings: list[tuple[str, str]] = field(default_factory=list)  # "fault", "ok" or "note"; text
    motion: dict[str, Any] | None = None  # from `Motion.data`
    spans: dict[str, list[list[float]]] = field(default_factory=dict)  # by label: start, end [s]


def plotting_library() -> ModuleType:
    return require("plotly.offline", "--report", "pip install plotly")


def write_page(
    path: str | os.PathLike[str], title: str, sections: Sequence[Section], remark: str = ""
) -> None:
    """One file that needs no network. Several sections get a table, in the order given."""
    assets = resources.files(__package__) / "assets"
    content = {"remark": remark, "sections": [vars(section) for section in sections]}
    parts = {
        "title": html.escape(title),
        "version": __version__,
        "style": (assets / "page.css").read_text("utf-8"),
        "plotly": plotting_library().get_plotlyjs(),
        # Without a "<", no name can close the script element that holds it.
        "data": json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c"),
        "script": "\n".join(
            (assets / name).read_text("utf-8") for name in ("scene.js", "plots.js", "page.js")
        ),
    }
    template = (assets / "page.html").read_text("utf-8")
    page = re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], template)
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
