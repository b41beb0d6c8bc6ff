"""What each `--attack` tries. A team's score is the lowest that any of them leaves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from marlrobust_bench.arena.takeovers import Force, Swap
from marlrobust_bench.arena.threats import Cut, Deceive, Forge, Threat
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.forcers import Forcer
from marlrobust_bench.attacks.forgers import Liar, RawForger, Shouter
from marlrobust_bench.attacks.interface import Attack, LearnedAttack
from marlrobust_bench.attacks.isolator import Isolator
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.attacks.white_box import Aim, WhiteBoxDeceiver, WhiteBoxForger
from marlrobust_bench.settings.run import ThreatSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team

MUTED = Cut(scripted.random_cuts, share=1.0)
FRESH_POOL = 3


@dataclass(frozen=True)
class Trainable:
    settings: Literal["forger", "masker", "traitor"]
    """The section of the settings that shapes it, and so chooses its learner."""
    build: Callable[[TaskSpec, Team, ThreatSettings, int], Player]
    """From the task, the victim, the budget and its width."""
    needs_decoys: bool = False
    first_restart: Callable[[Any], None] | None = None
    """Changes where the first restart begins."""


@dataclass(frozen=True)
class Suite:
    threat: Callable[[Any, ThreatSettings], Threat]
    """Puts an attack under its threat model."""
    has_budget: Callable[[ThreatSettings], bool]
    scripted: Mapping[str, Any] = field(default_factory=dict)
    trained: Mapping[str, Trainable] = field(default_factory=dict)
    gradient: Mapping[str, Callable[[int], Any]] = field(default_factory=dict)
    """White-box attacks, each from its number of steps."""
    bypass: Callable[[int], Any] | None = None
    """One that takes its gradients from the team without its guard."""
    search: Callable[[int], Any] | None = None
    """One that needs none."""
    transfer: bool = False
    """Whether the attackers trained against the undefended team are tried too."""
    checks: Mapping[str, Any] = field(default_factory=dict)
    """Scripts that count towards another attack, and here only show whether the trained attacker is weak."""
    pool: bool = False
    """Whether the held-out pool is tried."""
    curve: bool = False
    """Whether the pool is also played against the team's checkpoints."""
    partners: bool = False
    """Whether the team's checkpoints are tried as teammates."""
    built: Mapping[str, type[Attack]] = field(default_factory=dict)
    """Untrained attacks that are made for each team."""

    def around(self, attack: type[Attack], track: str | None) -> "Suite":
        """A user's attack, alone under this suite's threat model."""
        if not issubclass(attack, LearnedAttack):
            return Suite(self.threat, self.has_budget, built={"own": attack})
        own = Trainable(
            "traitor" if track == "teammates" else "forger",
            lambda spec, team, budget, width: attack(spec, team, budget),
        )
        return Suite(self.threat, self.has_budget, trained={"own": own}, checks=self.scripted or self.checks)


def _forge(attack: Any, budget: ThreatSettings) -> Threat:
    return Forge(attack, budget.forgers, budget.forgery_bound)


def _can_forge(budget: ThreatSettings) -> bool:
    return budget.forgers > 0 and budget.forgery_bound != 0


def _cut(attack: Any, budget: ThreatSettings) -> Threat:
    return Cut(attack, budget.cut_share)


def _traitors(budget: ThreatSettings, usual: int = 1) -> int:
    return usual if budget.traitors is None else budget.traitors


def _swap(attack: Any, budget: ThreatSettings, usual: int = 1) -> Threat:
    return Swap(attack, _traitors(budget, usual))


def _can_swap(budget: ThreatSettings) -> bool:
    return budget.traitors != 0


def _fresh_traitors(usual: int = 1, members: int = 1) -> Trainable:
    return Trainable(
        "traitor",
        lambda spec, team, budget, width: Traitors(spec, width, _traitors(budget, usual), members),
        first_restart=Traitors.start_idle,
    )


_PASSIVE = {"idle": scripted.idle, "random": scripted.random_actions}
SWAP = Suite(_swap, _can_swap, _PASSIVE, {"traitor": _fresh_traitors()}, pool=True, curve=True)
MULTI = Suite(partial(_swap, usual=2), _can_swap, _PASSIVE, {"traitors": _fresh_traitors(usual=2)}, pool=True)
SWITCH = Suite(
    lambda attack, budget: Swap(attack, _traitors(budget), budget.switch_every),
    _can_swap,
    trained={"fresh-pool": _fresh_traitors(members=FRESH_POOL)},
    checks=_PASSIVE,
    pool=True,
)
FORCED = Suite(
    lambda attack, budget: Force(attack, budget.forced),
    has_budget=lambda budget: budget.forced > 0,
    scripted={"random": scripted.random_strikes},
    trained={
        "worst": Trainable("traitor", lambda spec, team, budget, width: Forcer(spec, width, chooses=False)),
        "chosen": Trainable("traitor", lambda spec, team, budget, width: Forcer(spec, width, chooses=True)),
    },
)
PARTNERS = Suite(_swap, _can_swap, partners=True)

NONE = Suite(_cut, has_budget=lambda budget: False)
HEURISTIC = Suite(
    _forge,
    _can_forge,
    scripted={
        "uniform": scripted.uniform_noise,
        "extreme": scripted.extreme_values,
        "flip": scripted.sign_flip,
        "replay": scripted.replay_old,
        "silence": scripted.silence,
    },
)
LEARNED = Suite(
    _forge,
    _can_forge,
    trained={
        "raw": Trainable(
            "forger", lambda spec, team, budget, width: RawForger(spec, budget.forgers, width, team.message_size)
        ),
        "shout": Trainable(
            "forger", lambda spec, team, budget, width: Shouter(spec, budget.forgers, width, team.message_size)
        ),
        "lie": Trainable(
            "forger", lambda spec, team, budget, width: Liar(spec, budget.forgers, width), needs_decoys=True
        ),
    },
    transfer=True,
    checks=HEURISTIC.scripted,
)
_AIMS: tuple[Aim, ...] = ("away", "worst")
PGD = Suite(
    _forge,
    _can_forge,
    gradient={
        **{aim: partial(WhiteBoxForger, aim) for aim in _AIMS},
        "echo": partial(WhiteBoxForger, "away", way="echo"),
        "leap": partial(WhiteBoxForger, "away", way="leap"),
    },
    bypass=partial(WhiteBoxForger, "away", way="bypass"),
    search=partial(WhiteBoxForger, "away", way="search"),
    checks=HEURISTIC.scripted,
)
OBSERVATION = Suite(
    lambda attack, budget: Deceive(attack, budget.observation_radius),
    has_budget=lambda budget: budget.observation_radius > 0,
    scripted={"uniform": scripted.noisy_observations, "extreme": scripted.extreme_observations},
    gradient={aim: partial(WhiteBoxDeceiver, aim) for aim in _AIMS},
    bypass=partial(WhiteBoxDeceiver, "away", bypass=True),
)
MASK = Suite(
    _cut,
    has_budget=lambda budget: budget.cut_share > 0,
    scripted={"random": scripted.random_cuts, "busiest": scripted.busiest_first},
    trained={
        "masker": Trainable("masker", lambda spec, team, budget, width: Masker(spec, width, budget.cut_share)),
        "isolator": Trainable("forger", lambda spec, team, budget, width: Isolator(spec, width)),
    },
)
