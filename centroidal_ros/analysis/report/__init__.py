"""One self-contained HTML page: an animated 3D view, a top view, time plots and the findings."""

import os
from collections.abc import Sequence

from centroidal_ros.analysis.report.motion import Motion
from centroidal_ros.analysis.report.page import Section, plotting_library, write_page
from centroidal_ros.core.state import CentroidalState

__all__ = ["Report"]


class Report:
    """The page for one recording. Its size is bounded, however long the recording is."""

    def __init__(self, title: str) -> None:
        plotting_library()  # if it is missing, say so before the work
        self._title = title
        self._motion = Motion()

    def add(self, series: CentroidalState) -> None:
        """Take the next stretch of the recording."""
        self._motion.add(series)

    def write(self, path: str | os.PathLike[str], findings: Sequence[str]) -> None:
        motion = self._motion
        section = Section(self._title, findings=[("note", text) for text in findings])
        if motion.instants:
            section.motion = motion.data()
            section.figures = {
                "Duration": f"{motion.duration:.1f} s",
                "Instants": f"{motion.instants}",
                "Mass": f"{motion.mass:.1f} kg",
                **_extremes(section.motion["plots"]),
            }
        write_page(path, self._title, [section])


def _extremes(plots: dict[str, dict[str, list[float | None]]]) -> dict[str, str]:
    figures = {}
    for label, plot, curve, form in (
        ("CoM height", "height", "CoM", "{0:.2f} to {1:.2f} m"),
        ("Peak vertical force", "force", "z", "{1:.2f} × weight"),
        ("Least XCoM margin", "margins", "XCoM", "{0:.1f} cm"),
    ):
        if values := [v for v in plots.get(plot, {}).get(curve, ()) if v is not None]:
            figures[label] = form.format(min(values), max(values))
    return figures
