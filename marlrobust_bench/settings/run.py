"""The settings of threats and scoring, and all sections together."""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.settings.learners import (
    ForgerSettings,
    MaddpgSettings,
    MaskerSettings,
    PpoSettings,
    TeamQmixSettings,
    TraitorSettings,
)
from marlrobust_bench.settings.section import Batch, Count, Section, Share, Steps, Weight
from marlrobust_bench.settings.teams import TeamSettings


class ThreatSettings(Section):
    traitors: Annotated[int, Field(ge=0)] | None = None
    """Teammates that are replaced; unset, 1, and 2 under `multi`."""
    switch_every: Count = 15
    """Steps after which `switch` draws the traitor's policy again."""
    forced: Annotated[int, Field(ge=0, le=100_000)] = 4
    """K: actions that `forced` may override in an episode."""
    forgers: Annotated[int, Field(ge=0)] = 1
    """Senders whose messages are forged."""
    forgery_bound: Weight | None = None
    """How far each number of a forgery may be from the honest message; unset, only the channel limits it."""
    cut_share: Share = 0.25
    """Share of the live pairs that may be cut at a step, rounded up."""
    observation_radius: Weight = 0.1
    """How far each number of an observation may be moved."""


class AttackSettings(Section):
    steps: Steps = 500_000
    """Environment steps for each restart of a trained attacker."""
    restarts: Count = 2
    """Attackers of each kind trained from scratch."""
    gradient_steps: Count = 10
    """Projected gradient steps at each step of an episode. A search without gradients gets five queries for each."""


class PoolSettings(Section):
    file: str | None = None
    """A pool that `mrbench pool` wrote, in place of the task's own."""
    steps: Steps | None = None
    """Environment steps for building a pool where none is shipped; unset, the budget's default `team.steps`."""


class ScoreSettings(Section):
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 2000
    """Episodes in a score, and as many others for choosing among restarts."""
    batch: Batch = 500
    """Episodes played at once. It does not change the score."""


class RunSettings(Section):
    """All sections. A run narrows `task` and `defense` to those of its own task and defense."""

    task: Section
    team: TeamSettings
    ppo: PpoSettings
    qmix: TeamQmixSettings
    maddpg: MaddpgSettings
    defense: Section
    threat: ThreatSettings
    attack: AttackSettings
    forger: ForgerSettings
    masker: MaskerSettings
    traitor: TraitorSettings
    pool: PoolSettings
    score: ScoreSettings
