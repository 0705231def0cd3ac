"""Which links are a robot's feet, from the URDF and the parameters."""

import re
from typing import NamedTuple

from centroidal_ros.core.arrays import Array
from centroidal_ros.errors import SettingsError, closest
from centroidal_ros.robot.model.description import Description
from centroidal_ros.robot.model.soles import find_sole
from centroidal_ros.settings import FootSettings, Settings

# Best first: of several such links on one leg, the best is the foot.
_FOOT_WORDS = ("(?<!con)sole(?!ft|noid)", "foot(?!_?print)|paw(?!l)|hoof", "ankle", "(?<!pho)toe")
_LEG_WORDS = "leg|knee|shin(?!g)|shank|calf|tibia|thigh|(?<![sc])hip"


class RobotFoot(NamedTuple):
    name: str
    link: str
    sole: Array  # (P, 3) [m] in the link's frame, in order around the sole
    radius: float = 0.0  # [m]: a ball foot touches this far below its one point, however it turns
    guessed: bool = False  # neither the model nor the parameters give its outline and depth


def find_feet(tree: Description, settings: Settings) -> tuple[RobotFoot, ...]:
    """The feet that the parameters name, else those of the URDF. `feet: [none]` gives none."""
    if settings.feet == ("none",):
        return ()
    found = _foot_links(tree)
    links = {
        name: _link_of(name, settings.foot.get(name, FootSettings()), tree, found)
        for name in settings.feet or settings.foot
    }
    for name in settings.foot:
        if name not in links:
            raise SettingsError(f"foot.{name} is set, but is not in feet. {closest(name, links)}")
    if not settings.feet:
        links = _with_the_others(links, found, tree)
    return tuple(
        RobotFoot(name, link, *find_sole(tree, link, settings.foot.get(name, FootSettings())))
        for name, link in links.items()
    )


def _link_of(name: str, foot: FootSettings, tree: Description, found: list[str]) -> str:
    link = foot.link or name
    if link in tree.links:
        return link
    alike = [each for each in found if name.lower() in each.lower()]
    if not foot.link and len(alike) == 1:
        return alike[0]
    raise SettingsError(
        f"Foot '{name}': the URDF has no link '{link}'. {closest(link, found or tree.links)} "
        f"Set foot.{name}.link."
    )


def _with_the_others(named: dict[str, str], found: list[str], tree: Description) -> dict[str, str]:
    """Setting one foot's parameters does not take the other feet away."""
    links = {}
    for link in found:
        same_leg = {name: each for name, each in named.items() if _one_leg(tree, each, link)}
        links.update(same_leg or {link: link})
    return links | named


def _one_leg(tree: Description, first: str, second: str) -> bool:
    """Whether one link's body carries the other's, or the two hang from one ankle."""
    joints, others = tree.moving_joints(first), tree.moving_joints(second)
    shared = sum(a == b for a, b in zip(joints, others, strict=False))
    return shared == min(len(joints), len(others)) or shared > 3


def _is_beyond(tree: Description, link: str, other: str) -> bool:
    return set(tree.moving_joints(other)) < set(tree.moving_joints(link))


def _says(words: str, name: str) -> bool:
    """A word may not run across a capital: there is no leg in SingleGripper."""
    return bool(re.search(words, re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _foot_links(tree: Description) -> list[str]:
    limbs = [link for link in tree.links if tree.moving_joints(link)]
    # The last body of a leg first, and on it the plainest name: l_sole before l_sole_skin_3.
    limbs.sort(key=lambda link: (-len(tree.moving_joints(link)), len(link)))
    candidates = [link for word in _FOOT_WORDS for link in limbs if _says(word, link)]
    feet: list[str] = []
    for link in candidates or _leg_ends(tree, limbs):
        if not any(_one_leg(tree, link, foot) for foot in feet):
            feet.append(link)
    # A wheel beyond an ankle is what touches the ground.
    wheels = [link for link in limbs if _says("wheel", link)]
    feet = [next((each for each in wheels if _is_beyond(tree, each, x)), x) for x in feet]
    return [link for link in tree.links if link in feet]


def _leg_ends(tree: Description, limbs: list[str]) -> list[str]:
    """For URDFs that call nothing a foot: the lowest link of each limb that is called a leg."""
    ends = [
        link
        for link in limbs
        if any(_says(_LEG_WORDS, f"{joint.name} {joint.child}") for joint in tree.chain(link))
        and len(tree.moving_joints(link)) > 1
    ]
    return sorted(
        ends, key=lambda link: (-len(tree.moving_joints(link)), tree.rest_pose(link)[2, 3])
    )
