"""How a caller follows a run."""

from collections.abc import Mapping

from marlrobust_bench.results import Record


class Watcher:
    """Does nothing. Subclass it and override what is of interest."""

    def chose(self, choices: Mapping[str, str]) -> None:
        """The task, defense and so on, with defaults filled in."""

    def noted(self, text: str) -> None:
        """Work that is no job has begun."""

    def estimated(self, cells: int, finished: int, seconds: float, workers: int) -> None:
        """A sweep's cells, those of them that are stored already, and about how long the others will take."""

    def planned(self, steps: Mapping[str, int]) -> None:
        """The jobs still to do, by label, with their environment steps."""

    def advanced(self, label: str, steps: int) -> None:
        """A job has taken this many of its steps."""

    def finished(self, label: str) -> None:
        """A job is done."""

    def failed(self, label: str, error: BaseException) -> None:
        """A job has raised an error. A sweep goes on; anything else ends with that error."""

    def recorded(self, record: Record) -> None:
        """A record is on disk."""
