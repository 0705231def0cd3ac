"""What the estimators have to say about their input, for the log and for /diagnostics."""

import time
from collections import Counter
from collections.abc import Callable

REPEAT_AFTER = 5.0  # [s] between two log lines about one cause


def _say_nothing(text: str) -> None:
    pass


class Health:
    """Counts of dropped input, standing warnings and live figures.

    Causes and keys are short fixed phrases, never text from the input, so memory stays flat.
    """

    def __init__(
        self,
        log_warning: Callable[[str], object] = _say_nothing,
        log_info: Callable[[str], object] = _say_nothing,
    ) -> None:
        self.drops: Counter[str] = Counter()
        self.warnings: dict[str, str] = {}
        self.figures: dict[str, float | str] = {}  # the key carries the unit: "noise [m]"
        self.inform = log_info
        self._log_warning = log_warning
        self._logged_at: dict[str, float] = {}

    def drop(self, cause: str, detail: str, count: int = 1) -> None:
        """Count input that was skipped, and log why."""
        self.drops[cause] += count
        self._log(cause, detail)

    def warn(self, key: str, text: str) -> None:
        """Raise a warning that stands until cleared. It is logged once."""
        if key not in self.warnings:
            self._log(key, text)
        self.warnings[key] = text

    def flag(self, key: str, text: object) -> None:
        """Raise a warning with this text, or withdraw it if the text is empty."""
        if text:
            self.warn(key, str(text))
        else:
            self.clear(key)

    def clear(self, key: str) -> None:
        """Withdraw a warning, if it stands."""
        self.warnings.pop(key, None)

    def about(self, subject: str) -> "Health":
        """A record of its own for one of several bodies, whose log lines start with `subject`."""
        return Health(
            lambda text: self._log_warning(f"{subject}: {text}"),
            lambda text: self.inform(f"{subject}: {text}"),
        )

    def _log(self, key: str, text: str) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(key, -REPEAT_AFTER) >= REPEAT_AFTER:
            self._logged_at[key] = now
            self._log_warning(text)
