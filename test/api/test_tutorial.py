"""The Python in the docs runs as it stands, one page's blocks in one namespace."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from recording_helpers import analyze, read_columns

from centroidal_ros.recordings.parameter_file import read_parameter_file

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a page where a clone's files are in reach. Gives its variables and plots."""
    monkeypatch.chdir(tmp_path)
    for folder in "examples", "centroidal_ros":
        (tmp_path / folder).symlink_to(ROOT / folder)
    names = {"shown": []}
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: names["shown"].append(plt.gca()))

    def run_page(page):
        exec("\n".join(blocks(page, "python")), names)
        return names

    return run_page


def test_the_tutorial(run):
    runpy.run_path("examples/make_walk.py")
    names = run("tutorial.md")
    result = names["result"]
    assert result.force[:, 2].mean() == pytest.approx(70 * 9.81, rel=0.02)
    assert [len(plot.lines[0].get_xdata()) for plot in names["shown"]] == [len(result)] * 2
    assert len(names["states"]) > 0.95 * len(result)
    lines = "".join(blocks("tutorial.md", "bash")).splitlines()
    (command,) = (line for line in lines if line.startswith("centroidal analyze walk.csv"))
    assert analyze(*shlex.split(command, comments=True)[2:]) == 0
    assert read_columns("state.csv")["com.z"] == pytest.approx(result["com.z"])
    Path("walk.yaml").write_text(*blocks("tutorial.md", "yaml"))
    assert read_parameter_file(Path("walk.yaml")) == {"skeleton.keypoints": names["keypoints"]}


def test_the_api_page(run):
    assert run("python.md")["state"].force[2] == pytest.approx(29.0 * 9.81)


def test_the_laboratory_tutorial(run):
    _, make, command = "".join(blocks("lab.md", "bash")).splitlines()
    _, script, path = make.split()
    runpy.run_path(script)["write_trial"](path)
    assert analyze(*shlex.split(command)[2:]) == 0
    names = run("lab.md")
    assert names["margins"]["step_length"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert (names["margins"]["margin.ml"] > 0).all()
    plate, estimate = (line.get_ydata() for line in names["bottom"].lines)
    assert names["shown"] and ((estimate - plate) ** 2).mean() ** 0.5 < 0.01 * 70 * 9.81
