"""People come and go, and their topics with them."""

import itertools

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from input_messages import spheres
from rclpy.qos import DurabilityPolicy, QoSProfile
from recording_helpers import NAMES, swaying
from running_node import lossless, running_node

LEFT = np.array((0, 1, 0))
MARKERS = "visualization_msgs/msg/MarkerArray"
SHARED = {
    "/centroidal/markers": MARKERS,
    "/tf": "tf2_msgs/TFMessage",
    "/diagnostics": "diagnostic_msgs/DiagnosticArray",
}
WRENCH = {person: f"/centroidal/people/person_{person}/wrench" for person in (1, 2)}
PARAMETERS = {
    "input": "marker_array",
    "skeleton.keypoints": NAMES,
    "skeleton.person_id": "all",
    "body_mass": 70.0,
    "people.person_2.body_mass": 50.0,
}


def test_each_person_has_topics_while_they_are_there():
    pose, frames, rosters = swaying()[1][0], itertools.count(1), []

    def show(people, until):
        def step():
            stamp_ns = next(frames) * 20_000_000
            joints = [e for p in people for e in spheres(stamp_ns, "world", p, pose + p * LEFT)]
            node.send("skeleton", MARKERS, {"markers": joints})
            node.pause(0.02)
            return until()

        node.wait(step)

    def roster():
        return {each.hardware_id: each.name for each in rosters[-1].status} if rosters else None

    def drawn():
        return {each.ns for m in node.messages("/centroidal/markers")[-9:] for each in m.markers}

    def last_report():
        return [each.name for array in node.messages("/diagnostics")[-1:] for each in array.status]

    with running_node(PARAMETERS | lossless(["/skeleton"])) as node:
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.peer.create_subscription(
            DiagnosticArray, "/centroidal/people", rosters.append, latched
        )
        node.listen(SHARED)
        node.wait(lambda: roster() == {})
        node.subscribe(dict.fromkeys(WRENCH.values(), "geometry_msgs/WrenchStamped"))

        show((1, 2), lambda: min(map(node.count, WRENCH.values())) > 3 and len(last_report()) == 3)
        assert roster() == {str(p): topic.removesuffix("/wrench") for p, topic in WRENCH.items()}
        for person, mass in (1, 70), (2, 50):
            message = node.messages(WRENCH[person])[-1]
            assert message.wrench.force.z == pytest.approx(mass * 9.81, rel=1e-3)
            assert message.header.frame_id == f"centroidal/person_{person}"
        placed = {e.child_frame_id: e.transform for m in node.messages("/tf") for e in m.transforms}
        one, two = (placed[f"centroidal/person_{person}"].translation for person in (1, 2))
        assert two.y - one.y == pytest.approx(1.0, abs=1e-3)
        show((1, 2), lambda: {"person_1/com", "person_2/com"} <= drawn())

        show((2,), lambda: list(roster()) == ["2"] and not node.peer.count_publishers(WRENCH[1]))
        node.wait(lambda: roster() == {})  # the tracker has fallen silent
        before = node.count(WRENCH[1])
        show((1,), lambda: node.count(WRENCH[1]) > before)
