"""All that readers and estimators had to say about a recording, kept for its end."""

from collections import Counter, defaultdict
from copy import deepcopy

from centroidal_ros.core.health import Health
from centroidal_ros.errors import InputError

_MAX_DETAILS = 100  # of one cause; they may differ in every message


class RecordingLog(Health):
    """Remembers warnings that were later withdrawn, and the usual words for each kind of drop."""

    def __init__(self) -> None:
        self.information: dict[str, None] = {}  # in order, each once
        super().__init__(log_info=self.information.setdefault)
        self.raised: dict[str, str] = {}  # every warning, by key
        self._details: dict[str, Counter[str]] = defaultdict(Counter)

    def copy(self) -> "RecordingLog":
        log = RecordingLog()
        for part in ("information", "raised", "warnings", "drops", "_details"):
            getattr(log, part).update(deepcopy(getattr(self, part)))
        return log

    def drop(self, cause: str, detail: str, count: int = 1) -> None:
        super().drop(cause, detail, count)
        details = self._details[cause]
        if detail in details or len(details) < _MAX_DETAILS:
            details[detail] += count

    def warn(self, key: str, text: str) -> None:
        super().warn(key, text)
        self.raised[key] = text

    def problems(self) -> list[str]:
        """Sentences: the warnings, then the drops, the most frequent first."""
        drops = [
            f"{self._example(cause)} ({cause}: {count} in all)"
            for cause, count in self.drops.most_common()
            if count
        ]
        return [*self.raised.values(), *drops]

    def no_state(self, name: str) -> InputError:
        """The error for a recording that gave no state, with its likeliest cause."""
        causes = [self._example(cause) for cause, _ in self.drops.most_common(1)]
        causes += [text for text in self.warnings.values() if text not in causes][-2:]
        cause = " ".join(causes) or "It is too short, or nobody is in it."
        return InputError(f"{name} gave no state. {cause}")

    def _example(self, cause: str) -> str:
        return self._details[cause].most_common(1)[0][0]
