"""What a launch file would start, worked out without launch."""

from pathlib import Path

from centroidal_ros.launching.arguments import parse_arguments
from centroidal_ros.launching.plans import launched

ROOT = Path(__file__).parents[1]


def planned(launch_file, scratch, **given):
    """The wiring, and the programs by name."""
    values = parse_arguments(launch_file, {name: str(text) for name, text in given.items()})
    wiring, programs = launched(launch_file, values, ROOT, scratch)
    return wiring, {each.name: each for each in programs}
