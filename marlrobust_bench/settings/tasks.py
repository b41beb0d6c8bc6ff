"""The settings of single tasks."""

from typing import Annotated

from pydantic import Field, JsonValue

from marlrobust_bench.settings.section import Count, Positive, Section, Weight


class RendezvousSettings(Section):
    agents: Annotated[int, Field(ge=2, le=32)] = 9
    """Size of the team."""
    signal: Weight = 1.25
    """Height of the true corner in a reading, against noise of deviation 1."""


class TrafficSettings(Section):
    arrival: Annotated[float, Field(gt=0, le=1)]
    """Chance that an entry starts a car at a step."""


class SpreadSettings(Section):
    agents: Annotated[int, Field(ge=2, le=32)] = 3
    """Size of the team, and the number of landmarks."""


class NavigationSettings(Section):
    cover_radius: Positive = 0.1
    """A landmark is covered by an agent nearer than this."""
    horizon: Count = 40
    """Steps in an episode."""
    strict: bool = False
    """Whether two agents touching at any step loses the episode, not only at the last."""


class PredatorPreySettings(Section):
    capture_radius: Positive = 0.33
    """A prey is caught by three predators nearer than this."""


class OutsideSettings(Section):
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the environment's constructor, as a JSON object."""
    horizon: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Episodes are cut off after this many steps; unset, at the environment's own limit, or else at 1,000."""
