import pytest

from centroidal_ros.core.health import Health
from centroidal_ros.filters.timeline import Arrival, Timeline

NEXT, SKIP, RESTART = Arrival.NEXT, Arrival.SKIP, Arrival.RESTART


@pytest.mark.parametrize(
    ("stamps", "steps", "drops"),
    [
        ([10.0, 10.06, 10.03, 10.09], [NEXT, SKIP, NEXT], {"late stamp": 1}),
        ([10.0, 10.03, 0.0, 0.03], [NEXT, RESTART, NEXT], {}),
        ([10.0, 10.04, 10.01, 10.02, 10.03, 10.05], [NEXT, *[SKIP] * 3, NEXT], {"late stamp": 3}),
        (
            [10.0, 10.4, 10.01, 10.02, 10.03, 10.04],
            [NEXT, SKIP, SKIP, RESTART, NEXT],
            {"late stamp": 2},
        ),
        ([10.0, 13.0, 13.2], [RESTART, NEXT], {}),
        ([10.0, 10.0], [SKIP], {"repeated stamp": 1}),
        ([0.0, 0.0, 0.0], [SKIP, SKIP], {"zero stamp": 2}),
    ],
)
def test_steps(stamps, steps, drops):
    lines = []
    health = Health(lines.append)
    timeline = Timeline("a skeleton", health)
    assert [timeline.advance(round(stamp * 1e9)) for stamp in stamps] == [RESTART, *steps]
    assert health.drops == drops
    assert len(lines) == len(drops), "one line a cause, however often it happens"
