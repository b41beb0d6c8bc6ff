"""The control that sends nothing, and so cannot be attacked through messages."""

from torch import Tensor

from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Inbox
from marlrobust_bench.teams.guard import Guarding, Verdict
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import linear
from marlrobust_bench.teams.team import Team


class SilentTeam(Team):
    def __init__(self, spec: TaskSpec, settings: TeamSettings, insight: Insight | None = None) -> None:
        super().__init__(spec, settings, insight)
        self.head = linear(settings.hidden, spec.actions, gain=0.01)

    def decide(
        self, features: Tensor, inbox: Inbox | None, guarding: Guarding | None = None, soft: bool = False
    ) -> Verdict:
        return Verdict(self.head(features))
