"""How a caller follows a run."""

from collections.abc import Mapping

from marlrobust_bench.results import Record


class Watcher:
    """Does nothing. Subclass it and override what is of interest."""

    def chose(self, choices: Mapping[str, str]) -> None:
        """The task, defense and so on, with defaults filled in."""

    def planned(self, steps: Mapping[str, int]) -> None:
        """The jobs still to do, by label, with their environment steps."""

    def advanced(self, label: str, steps: int) -> None:
        """A job has taken this many of its steps."""

    def finished(self, label: str) -> None:
        """A job is done."""

    def recorded(self, record: Record) -> None:
        """A record is on disk."""
