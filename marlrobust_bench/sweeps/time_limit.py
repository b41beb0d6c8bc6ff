"""Ending a sweep before a scheduler does."""

import math
import time

from marlrobust_bench.errors import UsageError


class OutOfTime(BaseException):
    """No `Exception`, so that the job which it interrupts has not failed, and a user's defense does not catch it."""


class TimeLimit:
    def __init__(self, minutes: float | None) -> None:
        if minutes is not None and not minutes > 0:
            raise UsageError(f"the time limit is in minutes and must be above 0, got {minutes:g}")
        self._ends = time.monotonic() + 60 * (minutes or math.inf)

    def check(self) -> None:
        if time.monotonic() >= self._ends:
            raise OutOfTime
