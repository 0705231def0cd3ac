"""Summaries as text for the terminal, as JSON, and as a CSV table of steps."""

import json
from collections.abc import Sequence
from pathlib import Path

from centroidal_ros.analysis.gait.steps import COLUMNS
from centroidal_ros.analysis.quantities import QUANTITIES
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.analysis.table import text_cell
from centroidal_ros.recordings.atomic import is_json_like, is_table, starts_like, writing_text

JSON_START = rb'{\s*"recordings": \['
_STEP_COLUMNS = ("file", "person", *COLUMNS, "doubt")
MAX_PRINTED = 12  # remarks of one kind
_STATISTICS = ("mean", "sd", "min", "max")
_IN_DOUBT = " ?"


def summary_lines(summary: Summary, table: bool) -> list[str]:
    """A line, a `table` of statistics, then sentences. Warnings and notes are the caller's."""
    lines, doubts = [summary.about], summary.doubts
    if table:
        lines.append(f"{'':30}{'mean':>9}{'SD':>9}{'min':>9}{'max':>9}{'defined':>9}")
        for key, figures in summary.quantities.items():
            label, unit, scale, digits, _ = QUANTITIES[key]
            cells = "".join(f" {scale * figures[n]:8.{digits}f}" for n in _STATISTICS)
            mark = _IN_DOUBT * (key in doubts)
            lines.append(f"{f'{label} [{unit}]':30}{cells}{figures['defined']:9.0%}{mark}")
    for remark in summary.remarks(MAX_PRINTED):
        lines.append(remark.text + _IN_DOUBT * (remark.figure in doubts))
    if any(line.endswith(_IN_DOUBT) for line in lines):
        lines.append("A warning makes the figures with a ? doubtful.")
    return lines


def write_json(
    path: Path, summaries: Sequence[Summary], failures: Sequence[tuple[str, str]]
) -> None:
    """`failures` are the files that gave nothing, each with the reason."""
    content = {
        "recordings": [summary.as_dict() for summary in summaries],
        "failed": [{"file": file, "error": error} for file, error in failures],
    }
    with writing_text(path, lambda old: is_json_like(old, content)) as file:
        print(json.dumps(content, indent=1, allow_nan=False), file=file)


def write_steps(path: Path, summaries: Sequence[Summary]) -> None:
    """One row for each touch-down. An undefined value is an empty cell."""
    with writing_text(path, is_table_of_steps) as file:
        print(*_STEP_COLUMNS, sep=",", file=file)
        for summary in summaries:
            doubt = summary.doubts.get("steps")
            for row, _ in summary.steps:
                cells = summary.file, summary.person, *row.values(), doubt
                print(*map(_cell, cells), sep=",", file=file)


def is_table_of_steps(path: Path) -> bool:
    texts = "file", "person", "side", "gait", "doubt"
    return starts_like(path, rb"file,person,side,") and is_table(path, _STEP_COLUMNS, "(?!)", texts)


def _cell(value: object) -> object:
    return text_cell(value) if isinstance(value, str) else "" if value is None else value
