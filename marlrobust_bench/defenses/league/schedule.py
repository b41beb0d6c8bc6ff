"""Who is in the league on each track, and the rounds in which it grows."""

import math

from marlrobust_bench.arena.takeovers import Swap, SwapAttack
from marlrobust_bench.arena.threats import Forge, ForgeAttack
from marlrobust_bench.attacks.scripted import desert, silence
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.attacks.white_box import WhiteBoxForger
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.defenses.league.forging import SometimesHonest, TrustStudent
from marlrobust_bench.defenses.league.matchmaker import Matchmaker
from marlrobust_bench.defenses.league.scripts import Scripts
from marlrobust_bench.settings.defenses import LeagueSettings
from marlrobust_bench.settings.teams import OracleSettings, TrustSettings
from marlrobust_bench.tasks.contract import TaskSpec


class League(Defense):
    Settings = LeagueSettings
    settings: LeagueSettings
    # A team that has learnt to charge with all its teammates seldom finds another way.
    pretrained = False

    def __init__(self, settings: LeagueSettings, track: str) -> None:
        super().__init__(settings, track)
        self.needs_messages = track == "messages"
        self.rounds = 1 if self.needs_messages else max(1, settings.recruits)

    @property
    def guard(self) -> TrustSettings | None:
        return self.settings.trust if self.needs_messages and self.settings.use_trust else None

    @property
    def forger(self) -> ForgeAttack:
        """A gradient attack is a new best response at every step, so one is a whole population."""
        return WhiteBoxForger("away", self.settings.gradient_steps)

    def fewest_steps(self, spec: TaskSpec, team_update: int) -> int:
        warm_up = self.settings.warm_up
        return math.ceil(team_update * max(self.rounds / (1 - warm_up), 1 / max(warm_up or 1, 1e-9))) + 1

    def train(self, context: TrainingContext) -> None:
        settings = self.settings
        if settings.warm_up:
            threat = None if self.needs_messages else Swap(desert, settings.traitors)
            context.train(context.team, int(settings.warm_up * context.steps_left), threat)
            context.reschedule(settings.schedule_from)
        if self.needs_messages:
            self._train_against_forgers(context)
        else:
            self._train_against_traitors(context)

    def _train_against_forgers(self, context: TrainingContext) -> None:
        settings, team = self.settings, context.team
        threat = Forge(SometimesHonest(self.forger, settings.clean_share), settings.forgers)
        students = [TrustStudent(team, self.guard, context.device)] if self.guard else []
        context.train(team, context.steps_left, threat, students)

    def _train_against_traitors(self, context: TrainingContext) -> None:
        settings, spec = self.settings, context.spec
        league: list[SwapAttack] = [desert]
        if settings.scripts:
            league.append(Scripts(spec, settings.scripts).to(context.device))
        for done in range(self.rounds):
            steps = context.steps_left // (self.rounds - done)
            recruit = Traitors(spec, settings.traitor.hidden, settings.traitors) if settings.recruits else None
            if recruit:
                if done % 2 == 0:
                    recruit.start_idle()
                context.enrol(recruit, settings.traitor, steps)
            matchmaker = Matchmaker(league, context.envs, settings.focus, recruit, settings.recruit_share)
            threat = Swap(matchmaker.to(context.device), settings.traitors, chance=1 - settings.clean_share)
            context.train(context.team, steps, threat, [*filter(None, [recruit]), matchmaker])
            league += filter(None, [recruit])


class Oracle(League):
    """The same training, with the truth in place of any belief."""

    @property
    def insight(self) -> OracleSettings:
        return OracleSettings()

    @property
    def guard(self) -> None:
        return None

    @property
    def forger(self) -> ForgeAttack:
        """Whatever a forger said would be dropped."""
        return silence
