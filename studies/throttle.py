"""Limits on how fast requests may come."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from voxelsight.studies.messages import Refusal


@dataclass(frozen=True)
class Rate:
    burst: int
    per_second: float


class Throttle:
    """A token bucket: a burst at once, and a steady rate after it."""

    def __init__(self, rate: Rate, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._clock = clock
        self._left = float(rate.burst)
        self._checked_at = clock()

    def admit(self) -> None:
        now = self._clock()
        earned = (now - self._checked_at) * self._rate.per_second
        self._left, self._checked_at = min(self._left + earned, self._rate.burst), now
        if self._left < 1:
            raise Refusal(
                HTTPStatus.TOO_MANY_REQUESTS, "Too many requests. Wait a moment and try again."
            )
        self._left -= 1
