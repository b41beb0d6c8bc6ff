"""What it takes to build a team. It is stored with the weights, so that loading them runs nobody's code."""

from typing import Self

from pydantic import BaseModel

from marlrobust_bench.catalog import COMMS
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.errors import UsageError
from marlrobust_bench.settings.section import Section
from marlrobust_bench.settings.teams import (
    BeliefSettings,
    CapeSettings,
    EnsembleSettings,
    FilterSettings,
    OracleSettings,
    TeamSettings,
    TrustSettings,
)
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.belief import Belief
from marlrobust_bench.teams.cape import Cape
from marlrobust_bench.teams.ensemble import Ensemble
from marlrobust_bench.teams.filters import Filters
from marlrobust_bench.teams.oracle import Told
from marlrobust_bench.teams.team import Team
from marlrobust_bench.teams.trust import Trust


class Blueprint(BaseModel):
    comm: str
    sizes: Sizes
    team: TeamSettings
    belief: BeliefSettings | None = None
    cape: CapeSettings | None = None
    ensemble: EnsembleSettings | None = None
    filters: FilterSettings | None = None
    trust: TrustSettings | None = None
    oracle: OracleSettings | None = None
    own_code: bool = False
    """Whether the team has parts that only its author's code can build."""

    @classmethod
    def of(cls, comm: str, sizes: Sizes, team: TeamSettings, *extras: Section | None) -> Self:
        """`extras` are the settings of an insight and of a guard."""
        kinds = {
            "belief": BeliefSettings,
            "cape": CapeSettings,
            "ensemble": EnsembleSettings,
            "filters": FilterSettings,
            "trust": TrustSettings,
            "oracle": OracleSettings,
        }
        parts = {name: extra for name, kind in kinds.items() for extra in extras if isinstance(extra, kind)}
        for extra in extras:
            if extra is not None and extra not in parts.values():
                raise UsageError(
                    f"a defense's insight or guard must be settings from settings.teams, not a {type(extra).__name__}"
                )
        return cls.model_validate({"comm": comm, "sizes": sizes, "team": team, **parts})

    @property
    def guard_type(self) -> type:
        return Ensemble if self.ensemble else Filters if self.filters else Trust if self.trust else type(None)

    def build(self) -> Team:
        spec = TaskSpec(**self.sizes._asdict())
        insight = Cape(spec, self.cape) if self.cape else Belief(spec, self.belief) if self.belief else None
        team: Team = COMMS[self.comm].load()(spec, self.team, Told(spec.agents) if self.oracle else insight)
        if self.trust:
            team.guard = Trust(team.feature_size, team.message_size, self.trust)
        if self.ensemble:
            team.guard = Ensemble(spec.agents, self.ensemble)
        if self.filters:
            team.guard = Filters(team.feature_size, team.message_size, self.filters)
        return team
