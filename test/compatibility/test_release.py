"""A program written against an earlier version still works: nothing that it relies on is gone."""

import json
import re
from pathlib import Path

import pytest
from released_interface import PARTS, ROOT

RECORDS = [json.loads(file.read_text()) for file in sorted(Path(__file__).parent.glob("*.json"))]


def differences(released, today, path=()):
    """The path to all that the release had and today lacks or has changed, and which of the two.

    None stands for any value.
    """
    if isinstance(released, dict | list):
        for key in released:
            if key not in today:
                yield (*path, key), "lost"
            elif isinstance(released, dict):
                yield from differences(released[key], today[key], (*path, key))
    elif released not in (None, today):
        yield path, f"was {released!r}, and is {today!r}"


def unannounced(released, today, changelog):
    """Nothing may be lost. Only a parameter's default may change, if the changelog says so."""
    entries = [entry for entry in re.split(r"\n(?=[-#])", changelog) if "default" in entry]
    return [
        f"{'/'.join(path)} {how}"
        for path, how in differences(released, today)
        if how == "lost" or path[0] != "parameters" or f"`{path[1]}`" not in "".join(entries)
    ]


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_what_was_released_is_still_there(part, tmp_path):
    releases = [record[part.__name__] for record in RECORDS if part.__name__ in record]
    assert releases and all(releases)
    today, changelog = part(tmp_path), (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert [each for old in releases for each in unannounced(old, today, changelog)] == []


def test_a_loss_is_noticed_and_an_addition_is_not():
    released = {"flags": ["-o", "-p"], "topics": {"com": "Point", "zmp": "Point"}}
    today = {"flags": ["-o", "-x"], "topics": {"com": "Pose", "cop": "Point"}}
    assert len(unannounced(released, today, "")) == 3


def test_the_changelog_can_announce_a_default_but_not_a_loss():
    released = {"parameters": {"lag": 0.1, "friction": 0.7, "gravity": 9.81}}
    today = {"parameters": {"lag": 0.2, "friction": 0.5}}
    changelog = "- New defaults for `lag` and `gravity`.\n- `friction` is checked."
    assert unannounced(released, today, changelog) == [
        "parameters/friction was 0.7, and is 0.5",
        "parameters/gravity lost",
    ]
