"""What a user asks for, and the refusal of combinations that have no meaning."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from marlrobust_bench.benchmark.overrides import parse_seeds
from marlrobust_bench.benchmark.plan import Plan, make_plan
from marlrobust_bench.catalog import ATTACKS
from marlrobust_bench.errors import UsageError, unknown
from marlrobust_bench.settings.learners import PpoSettings

if TYPE_CHECKING:
    from marlrobust_bench.tasks.contract import TaskSpec

NEEDS_MESSAGES = "acts on messages, and a silent team sends none; use --comm t2mac"


@dataclass(frozen=True)
class Request:
    plan: Plan
    attacks: list[str]
    seeds: list[int]

    @property
    def choices(self) -> dict[str, str]:
        plan = self.plan
        team = {name: getattr(plan, name) for name in ("task", "track", "comm", "backbone")}
        attacks, seeds = ",".join(self.attacks), ",".join(map(str, self.seeds))
        return team | {"defense": plan.defense.name, "attack": attacks, "budget": plan.budget, "seeds": seeds}


def make_request(attacks: str | Iterable[str], seeds: str | int | Iterable[int], **options: Any) -> Request:
    """All that can be checked without torch. `all` is every attack of the track that can touch this team."""
    names = [name.strip() for name in (attacks.split(",") if isinstance(attacks, str) else attacks)] or [""]
    for name in names:
        if name not in (*ATTACKS.entries, "all"):
            raise unknown("attack", name, [*ATTACKS.entries, "all"])
    plan = make_plan(attacks=names, **options)
    possible = {
        name: entry for name, entry in ATTACKS.entries.items() if plan.comm != "silent" or entry.track != "messages"
    }
    every = [name for name, entry in possible.items() if entry.track in (None, plan.track) and entry.in_all]
    names = list(dict.fromkeys(each for name in names for each in (every if name == "all" else [name])))
    for name in names:
        if name not in possible:
            raise UsageError(f"attack {name!r} {NEEDS_MESSAGES} or --attack swap")
    request = Request(plan, names, parse_seeds(seeds))
    _ = plan.settings  # checks them
    return request


def check_request(request: Request, spec: "TaskSpec") -> None:
    """What can be checked only once the task's sizes are known."""
    from marlrobust_bench.compute.random import seeded_weights

    plan, settings, defense = request.plan, request.plan.settings, request.plan.make_defense()
    if plan.comm == "silent" and (defense.needs_messages or defense.guard):
        other = "--track teammates" if plan.defense.name == "random" else "--defense none"
        raise UsageError(f"defense {plan.defense.name!r} {NEEDS_MESSAGES} or {other}")
    _check_threats(request, spec)
    with seeded_weights(0):
        if objection := defense.objection(plan.blueprint(spec).build()):
            raise UsageError(objection)
    for name, learner in [*settings, *((f"defense.{name}", part) for name, part in settings.defense)]:
        if isinstance(learner, PpoSettings) and learner.minibatches > learner.envs:
            raise UsageError(f"{name}.minibatches={learner.minibatches} is too many; use at most {learner.envs}")
    team_least = (1 + defense.pretrained) * defense.fewest_steps(spec, plan.team_learner.steps_per_update)
    attackers = (trainable for name in request.attacks for trainable in ATTACKS[name].load().trained.values())
    attack_least = 4 * max((getattr(settings, each.settings).steps_per_update for each in attackers), default=0)
    for key, steps, least in (
        ("team.steps", settings.team.steps, team_least),
        ("attack.steps", settings.attack.steps, attack_least),
    ):
        if steps < least:
            raise UsageError(f"{key}={steps} is too few for these settings; use at least {least}")


def _check_threats(request: Request, spec: "TaskSpec") -> None:
    from marlrobust_bench.arena.takeovers import Swap
    from marlrobust_bench.arena.threats import Forge

    settings, most = request.plan.settings, spec.agents - 1
    traitors = {"defense.traitors": getattr(settings.defense, "traitors", 0)}
    for threat in (ATTACKS[name].load().threat(None, settings.threat) for name in request.attacks):
        if isinstance(threat, Forge) and threat.senders > most:
            raise UsageError(f"threat.forgers={threat.senders} leaves no honest sender; use at most {most}")
        if isinstance(threat, Swap):
            traitors["threat.traitors"] = max(threat.traitors, traitors.get("threat.traitors", 0))
            if (threat.period or 0) >= spec.horizon:
                raise UsageError(
                    f"threat.switch_every={threat.period} never switches in {spec.horizon} steps; use a smaller one"
                )
    for key, count in traitors.items():
        if isinstance(count, int) and count > most:
            raise UsageError(
                f"{count} traitors leave a team of {spec.agents} no loyal agent; set {key} to at most {most}"
            )
