"""What a user asks for, and the refusal of combinations that have no meaning."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marlrobust_bench.benchmark.overrides import parse_seeds
from marlrobust_bench.benchmark.plan import Plan, make_plan
from marlrobust_bench.benchmark.sources import AttackSource
from marlrobust_bench.catalog import ATTACKS
from marlrobust_bench.errors import UsageError
from marlrobust_bench.settings.learners import PpoSettings

if TYPE_CHECKING:
    from marlrobust_bench.tasks.contract import TaskSpec

NEEDS_MESSAGES = "acts on messages, and a silent team sends none; use --comm t2mac"
Attacks = str | Path | Iterable[str | Path]


def find_attack(name: str) -> AttackSource:
    if not name.endswith(".py") and name not in AttackSource.names():
        raise AttackSource.unknown(name, "all")
    return AttackSource.find(name)


@dataclass(frozen=True)
class Request:
    plan: Plan
    attacks: list[AttackSource]
    seeds: list[int]

    @property
    def choices(self) -> dict[str, str]:
        plan = self.plan
        team = {name: getattr(plan, name) for name in ("task", "track", "comm", "backbone")}
        attacks, seeds = ",".join(attack.name for attack in self.attacks), ",".join(map(str, self.seeds))
        return team | {"defense": plan.defense.name, "attack": attacks, "budget": plan.budget, "seeds": seeds}


def make_request(attacks: Attacks, seeds: str | int | Iterable[int], **options: Any) -> Request:
    """All that can be checked without torch. `all` is every built-in attack of the track that can touch this team."""
    given = attacks.split(",") if isinstance(attacks, str) else [attacks] if isinstance(attacks, Path) else attacks
    names = [str(name).strip() for name in given] or [""]
    sources = {name: find_attack(name) for name in names if name != "all"}
    plan = make_plan(attacks=sources.values(), **options)

    def touches(attack: AttackSource) -> bool:
        return plan.comm != "silent" or attack.entry.track != "messages"

    for attack in sources.values():
        if not touches(attack):
            raise UsageError(f"attack {attack.name!r} {NEEDS_MESSAGES} or --attack swap")
        if plan.zoo and attack.name == "partners":
            raise UsageError("partners are a team's checkpoints, and the zoo has none; leave out --zoo")
    of_track = (AttackSource(e.name) for e in ATTACKS.entries.values() if e.track in (None, plan.track) and e.in_all)
    every = list(filter(touches, of_track))
    chosen = dict.fromkeys(each for name in names for each in (every if name == "all" else [sources[name]]))
    request = Request(plan, list(chosen), parse_seeds(seeds))
    _ = plan.settings  # checks them
    return request


def check_request(request: Request, spec: "TaskSpec") -> None:
    """What can be checked only once the task's sizes are known."""
    settings = request.plan.settings
    _check_threats(request, spec)
    if not request.plan.defense.is_policy:
        _check_defense(request.plan, spec)
    for name, learner in [*settings, *((f"defense.{name}", part) for name, part in settings.defense)]:
        if isinstance(learner, PpoSettings) and learner.minibatches > learner.envs:
            raise UsageError(f"{name}.minibatches={learner.minibatches} is too many; use at most {learner.envs}")
    attackers = (trainable for attack in request.attacks for trainable in attack.suite.trained.values())
    update = max((getattr(settings, each.settings).steps_per_update for each in attackers), default=0)
    _check_steps("attack.steps", settings.attack.steps, 4 * update)


def _check_steps(key: str, steps: int, least: int) -> None:
    if steps < least:
        raise UsageError(f"{key}={steps} is too few for these settings; use at least {least}")


def _check_defense(plan: Plan, spec: "TaskSpec") -> None:
    from marlrobust_bench.compute.random import seeded_weights

    defense = plan.make_defense()
    with seeded_weights(0):
        speechless = plan.comm == "silent" and (defense.needs_messages or defense.guard)
        if speechless or ((team := plan.new_team(spec.sizes)).guard and not team.message_size):
            other = "--track teammates" if plan.defense.name == "random" else "--defense none"
            raise UsageError(f"defense {plan.defense.name!r} {NEEDS_MESSAGES} or {other}")
        if objection := defense.objection(team):
            raise UsageError(objection)
    least = (1 + defense.pretrained) * defense.fewest_steps(spec, plan.team_learner.steps_per_update)
    _check_steps("team.steps", plan.settings.team.steps, least)


def _check_threats(request: Request, spec: "TaskSpec") -> None:
    from marlrobust_bench.arena.takeovers import Swap
    from marlrobust_bench.arena.threats import Forge

    settings, most = request.plan.settings, spec.agents - 1
    traitors = {"defense.traitors": getattr(settings.defense, "traitors", 0)}
    forgers = {"defense.forgers": getattr(settings.defense, "forgers", 0) if request.plan.comm != "silent" else 0}
    for threat in (attack.suite.threat(None, settings.threat) for attack in request.attacks):
        if isinstance(threat, Forge):
            forgers["threat.forgers"] = threat.senders
        if isinstance(threat, Swap):
            traitors["threat.traitors"] = max(threat.traitors, traitors.get("threat.traitors", 0))
            if (threat.period or 0) >= spec.horizon:
                raise UsageError(
                    f"threat.switch_every={threat.period} never switches in {spec.horizon} steps; use a smaller one"
                )
    for key, count in reversed(forgers.items()):
        if isinstance(count, int) and count > most:
            raise UsageError(f"{key}={count} leaves no honest sender; use at most {most}")
    for key, count in traitors.items():
        if isinstance(count, int) and count > most:
            raise UsageError(
                f"{count} traitors leave a team of {spec.agents} no loyal agent; set {key} to at most {most}"
            )
