"""The reference pages list what the code declares."""

import re
from pathlib import Path

import pytest

from centroidal_ros.messages.outputs import Outputs
from centroidal_ros.ros.conversion import serialize
from centroidal_ros.settings import Settings, find_parameter, plain_parameters

ROOT = Path(__file__).parents[1]


def first_cells(page):
    return set(re.findall(r"^\| `([^`]+)`", (ROOT / "docs" / page).read_text(), re.MULTILINE))


def test_the_parameter_page_lists_every_parameter_and_no_other():
    listed = first_cells("parameters.md")
    assert listed >= {parameter.name for _, parameter in plain_parameters()}
    assert all(find_parameter(name) for name in listed)


def test_the_topic_page_lists_every_output():
    settings = Settings.from_parameters({"input": "joint_states", "foot.left.wrench_topic": "left"})
    names = {topic.name for topic in Outputs(settings, serialize).topics(())}
    listed = {name for name in first_cells("topics.md") if name.startswith("~")}
    assert listed == names - {"/tf"} | {
        "~/contacts/<foot>",
        "~/contacts/other",
        "~/people",
        "~/cop_estimate",
        "~/robot_description",
    }


@pytest.mark.parametrize(
    "page",
    [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_to_a_file_and_a_heading_that_exist(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
