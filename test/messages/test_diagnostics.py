import pytest

from centroidal_ros.core.health import Health
from centroidal_ros.messages.status import OK, WARN, Throughput, diagnostics_entry


@pytest.mark.parametrize(
    "answered, cause, skipped, level",
    [(27, "no base", 73, WARN), (990, "overload", 10, WARN), (99, "late stamp", 1, OK)],
)
def test_the_level_follows_the_share_of_input_that_is_answered(answered, cause, skipped, level):
    def reported(answered):
        throughput.answered = answered
        throughput.report()
        return diagnostics_entry("node", health)

    health = Health()
    throughput = Throughput(health)
    health.drop(cause, "", skipped)
    status = reported(answered)
    assert status["level"] == level and (cause in status["message"]) == (level == WARN)
    assert reported(100)["level"] == OK
