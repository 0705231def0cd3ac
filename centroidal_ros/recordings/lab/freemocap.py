"""FreeMoCap's body CSV: MediaPipe's landmarks as `body_nose_x`, with no unit and no time."""

import re

from centroidal_ros.core.health import Health
from centroidal_ros.delimited import DelimitedFile, Row, is_number
from centroidal_ros.recordings.keypoint_csv import KeypointCsv
from centroidal_ros.recordings.number_table import is_time
from centroidal_ros.recordings.recording import ReadOptions, with_usual_fps
from centroidal_ros.recordings.timed_table import column_key


def is_freemocap_header(row: Row) -> bool:
    """Early versions leave out `body_`, and are told by MediaPipe's names without a time."""
    keys = set(map(column_key, row.cells))
    timed = any(map(is_time, keys))
    return "body_left_hip_x" in keys or ("left_foot_index_x" in keys and not timed)


class FreeMoCapCsv(KeypointCsv):
    usual_up = "z"
    usual_unit = None

    def __init__(
        self, file: DelimitedFile, header: Row, options: ReadOptions, health: Health
    ) -> None:
        times = [place for place, name in enumerate(header.cells) if is_time(column_key(name))]
        last = file.head[-1].cells  # one export has a column for stamps, which it may leave empty
        if not (times and is_number("".join(last[times[0] :][:1]))):
            options = with_usual_fps(options, health)
        cells = [re.sub(r"(?i)^body[\W_]+", "", cell) for cell in header.cells]
        super().__init__(file, Row(header.number, cells), options, health)
