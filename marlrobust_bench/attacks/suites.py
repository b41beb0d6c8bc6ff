"""What each `--attack` tries. A team's score is the lowest that any of them leaves it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from marlrobust_bench.arena.threats import Cut, Forge, Threat
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.forgers import Liar, RawForger, Shouter
from marlrobust_bench.attacks.masker import Masker
from marlrobust_bench.settings import ThreatSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team

MUTED = Cut(scripted.random_cuts, share=1.0)


@dataclass(frozen=True)
class Trainable:
    settings: Literal["forger", "masker"]
    """The section of the settings that shapes it, and so chooses its learner."""
    build: Callable[[TaskSpec, Team, ThreatSettings, int], Player]
    """From the task, the victim, the budget and its width."""
    needs_decoys: bool = False


@dataclass(frozen=True)
class Suite:
    threat: Callable[[Any, ThreatSettings], Threat]
    """Puts an attack under its threat model."""
    has_budget: Callable[[ThreatSettings], bool]
    scripted: Mapping[str, Any] = field(default_factory=dict)
    trained: Mapping[str, Trainable] = field(default_factory=dict)
    transfer: bool = False
    """Whether the attackers trained against the undefended team are tried too."""
    checks: Mapping[str, Any] = field(default_factory=dict)
    """Scripts that count towards another attack, and here only show whether the trained attacker is weak."""


def _forge(attack: Any, budget: ThreatSettings) -> Threat:
    return Forge(attack, budget.forgers, budget.forgery_bound)


def _can_forge(budget: ThreatSettings) -> bool:
    return budget.forgers > 0 and budget.forgery_bound != 0


def _cut(attack: Any, budget: ThreatSettings) -> Threat:
    return Cut(attack, budget.cut_share)


NONE = Suite(_cut, has_budget=lambda budget: False)
HEURISTIC = Suite(
    _forge,
    _can_forge,
    scripted={
        "uniform": scripted.uniform_noise,
        "extreme": scripted.extreme_values,
        "flip": scripted.sign_flip,
        "replay": scripted.replay_old,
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
MASK = Suite(
    _cut,
    has_budget=lambda budget: budget.cut_share > 0,
    scripted={"random": scripted.random_cuts, "busiest": scripted.busiest_first},
    trained={"masker": Trainable("masker", lambda spec, team, budget, width: Masker(spec, width, budget.cut_share))},
)
