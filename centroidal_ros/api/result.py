"""A whole recording as arrays."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from centroidal_ros.analysis.destinations import Columns
from centroidal_ros.analysis.run import Analysis
from centroidal_ros.api.live import LOGGER, File, merged
from centroidal_ros.core.arrays import NS_PER_S, Array, Stamps
from centroidal_ros.errors import InputError, closest, require

if TYPE_CHECKING:
    import pandas


class Result:
    """The table of `centroidal analyze`, with NaN where a value is undefined.

    A column is `result["com.z"]`, (T,). The columns that share a prefix are `result.com`, (T, 3),
    or `result["foot_force.left"]`, in the order of `columns`.
    """

    def __init__(self, stamp_ns: Stamps, columns: Mapping[str, Array], warnings: list[str]) -> None:
        self.stamp_ns = stamp_ns  # (T,), exact where seconds as floats are not
        self.time: Array = stamp_ns / NS_PER_S  # (T,) [s]
        self.warnings = warnings
        self._columns = {"time": self.time, **columns}

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def to_pandas(self) -> "pandas.DataFrame":
        """The CSV's table."""
        return require("pandas", "to_pandas", "pip install pandas").DataFrame(self._columns)

    def __getitem__(self, name: str) -> Array:
        if name in self._columns:
            return self._columns[name]
        if parts := [each for key, each in self._columns.items() if key.rpartition(".")[0] == name]:
            return np.column_stack(parts)
        below = (key.rpartition(".")[0] for key in self._columns if key.startswith(f"{name}."))
        if groups := dict.fromkeys(below):  # one for each foot
            return np.stack([self[group] for group in groups], axis=1)
        hint = closest(name, self._groups() + self.columns)
        raise KeyError(f"There is no column '{name}'. {hint}")

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_"):  # pickle and copy ask before there are columns
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __len__(self) -> int:
        return len(self.time)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._groups()]

    def __repr__(self) -> str:
        return f"<Result of {len(self)} instants: {', '.join(self._groups())}>"

    def _groups(self) -> list[str]:
        return list(dict.fromkeys(name.partition(".")[0] for name in self._columns))


def analyze(
    file: File,
    *,
    mass: float | None = None,
    urdf: File | None = None,
    lag: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    foot_forces: bool = False,
    **options: Any,
) -> Result:
    """The centroidal state of a whole recording, as `centroidal analyze` gives it.

    Args:
        file: Any file or bag that the command reads, or "demo:human" or "demo:robot".
        mass: A person's body mass [kg].
        urdf: The path of a robot's URDF, xacro or MJCF.
        lag: [s] of the node's live estimator. Without it, all of the recording is smoothed.
        parameters: The node's, by name.
        foot_forces: Whether to add each foot's share of the wrench.
        options: What a file may leave unsaid, named as the command's flags: `unit="mm"`, `fps=30`.
    """
    if not isinstance(file, str | os.PathLike):
        raise InputError(
            f"analyze takes a file's path, not a {type(file).__name__}. Give arrays to an "
            "estimator, or save keypoints (frames × points × 3) with numpy.save."
        )
    parameters, body = merged(parameters, {"lag": lag}), {"body_mass": mass, "urdf": urdf}
    analysis = Analysis(os.fspath(file), merged(None, body), parameters, **merged(None, options))
    columns = Columns(analysis.recording, foot_forces)
    stamps, people, values, warnings = [], [], [], []
    for run in analysis.runs(live=parameters.get("lag") is not None):
        for series in run.series:
            stamps.append(series.stamp_ns)
            people.append(np.full(len(series.stamp_ns), run.person))
            values.append(columns.values(series))
        whose = run.person and f"Person '{run.person}': "
        for text in run.log.information:
            LOGGER.info(whose + text)
        warnings += [whose + text for text in run.log.problems()]
    warnings += analysis.warnings
    for text in warnings:
        LOGGER.warning(text)
    table = {"person": np.concatenate(people)} if run.person else {}
    table |= zip(columns.names, np.concatenate(values).T, strict=True)
    return Result(np.concatenate(stamps), table, warnings)
