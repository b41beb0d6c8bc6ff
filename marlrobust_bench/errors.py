"""Errors whose message is all that a user needs."""

from collections.abc import Iterable
from difflib import get_close_matches


class BenchError(Exception):
    """A failure that the command line shows as one line, without a traceback."""


class UsageError(BenchError, ValueError):
    """Bad input: a name, a setting, a file or a combination with no meaning."""


class DivergenceError(BenchError, FloatingPointError):
    """A network produced NaN or infinity, so no score can be trusted."""


class RejectedError(BenchError):
    """A submission, or a file that was checked, breaks the rules. `problems` says how."""

    def __init__(self, subject: str, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__(f"{subject} is rejected: {'; '.join(self.problems)}")


class DamageWarning(UserWarning):
    """A stored file could not be read, and was left out."""


def unknown(kind: str, name: str, choices: Iterable[str], *, listing: str = "") -> UsageError:
    """The error for a mistyped name. `listing` replaces a list of choices too long for one line."""
    valid = list(choices)
    nearest = get_close_matches(name.lower(), valid, n=1, cutoff=0)[0]
    listing = listing or f"Choices: {', '.join(valid)}."
    return UsageError(f"unknown {kind} {name!r}; did you mean {nearest!r}? {listing}")
