"""What it takes to build a team. It is stored with the weights, so that loading them runs nobody's code."""

from typing import Self

from pydantic import BaseModel

from marlrobust_bench.catalog import COMMS
from marlrobust_bench.catalog.entries import Sizes
from marlrobust_bench.settings.teams import BeliefSettings, CapeSettings, TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.belief import Belief
from marlrobust_bench.teams.cape import Cape
from marlrobust_bench.teams.team import Team


class Blueprint(BaseModel):
    comm: str
    sizes: Sizes
    team: TeamSettings
    belief: BeliefSettings | None = None
    cape: CapeSettings | None = None

    @classmethod
    def of(cls, comm: str, sizes: Sizes, team: TeamSettings, insight: BeliefSettings | CapeSettings | None) -> Self:
        if isinstance(insight, CapeSettings):
            return cls(comm=comm, sizes=sizes, team=team, cape=insight)
        return cls(comm=comm, sizes=sizes, team=team, belief=insight)

    def build(self) -> Team:
        spec = TaskSpec(**self.sizes._asdict())
        insight = Cape(spec, self.cape) if self.cape else Belief(spec, self.belief) if self.belief else None
        team: Team = COMMS[self.comm].load()(spec, self.team, insight)
        return team
