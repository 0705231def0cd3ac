"""A program written against a release still works: nothing that it relies on is gone or changed."""

import json
from pathlib import Path

import pytest
from released_interface import PARTS

RELEASED = json.loads((Path(__file__).parent / "0.1.0.json").read_text())
for node in "person_node", "robot_node":
    RELEASED[node]["parameters"]["ground_height"] = None  # unset, the floor is now learnt
    RELEASED[node]["parameters"]["skeleton.frame_format"] = (
        None  # unset, which still means "{name}"
    )


def lost(released, today, path=""):
    """What the release had and today lacks. None stands for any value."""
    if isinstance(released, dict):
        gone = [f"{path}/{key}" for key in released if key not in today]
        kept = (key for key in released if key in today)
        return gone + [each for k in kept for each in lost(released[k], today[k], f"{path}/{k}")]
    if isinstance(released, list):
        return [f"{path}/{each}" for each in released if each not in today]
    return [] if released in (None, today) else [f"{path} was {released!r}, and is {today!r}"]


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_what_was_released_is_still_there(part, tmp_path):
    released, today = RELEASED[part.__name__], part(tmp_path)
    assert released
    assert lost(released, today) == []


def test_a_loss_is_noticed_and_an_addition_is_not():
    released = {"flags": ["-o", "-p"], "topics": {"com": "Point", "zmp": "Point"}}
    today = {"flags": ["-o", "-x"], "topics": {"com": "Pose", "cop": "Point"}}
    assert len(lost(released, today)) == 3
