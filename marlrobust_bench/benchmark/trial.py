"""One stored team under one attack, in every way that the attack is tried. Scoring, replays and `verify` share it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.attacks.partners import EarlierTeams
from marlrobust_bench.attacks.suites import MUTED, Suite
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.attacker_job import episodes, read_attacker
from marlrobust_bench.benchmark.flags import flags_of
from marlrobust_bench.benchmark.jobs import Workspace
from marlrobust_bench.benchmark.plan import Plan
from marlrobust_bench.benchmark.pool_job import load_pool
from marlrobust_bench.benchmark.weights import read_checkpoints, read_team, reference
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.errors import UsageError
from marlrobust_bench.results import TRANSFERRED, Attempt, AttemptKind, CurvePoint, Restart
from marlrobust_bench.settings.run import RunSettings
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.team import Team

CURVE_EPISODE_SHARE = 0.25


class Try(NamedTuple):
    """An attempt that is ready to be played."""

    name: str
    kind: AttemptKind
    threat: Threat
    counted: bool = True
    restarts: Sequence[Restart] = ()

    def played(self, team: Team, scoring: Episodes) -> Attempt:
        outcome, restarts = scoring.score(team, self.threat), list(self.restarts)
        return Attempt(name=self.name, kind=self.kind, counted=self.counted, outcome=outcome, restarts=restarts)


def untrained_tries(suite: Suite, team: Team, make_task: TaskMaker, settings: RunSettings) -> Iterator[Try]:
    steps, spec = settings.attack.gradient_steps, make_task.spec
    with seeded_weights(0):
        own = {name: make(spec, team, settings.threat).to(make_task.device) for name, make in suite.built.items()}
    search = {"search": suite.search(steps)} if suite.search else {}
    attacks: dict[AttemptKind, dict[str, Any]] = {
        "gradient": {name: make(steps) for name, make in suite.gradient.items()},
        "transferred": {"bypass": suite.bypass(steps)} if suite.bypass and team.guard else {},
        "scripted": {**search, **own, **suite.scripted, **suite.checks},
    }
    for kind, named in attacks.items():
        for name, attack in named.items():
            yield Try(name, kind, suite.threat(attack, settings.threat), counted=name not in suite.checks)


@dataclass(frozen=True)
class Trial:
    space: Workspace
    plan: Plan
    suite: Suite
    team_file: Path
    attackers: Mapping[str, Sequence[Path]]
    """The restarts of each trained or transferred attempt."""
    pool_file: Path | None

    @cached_property
    def _stored(self) -> tuple[Team, dict[str, Any]]:
        return read_team(self.team_file, self.space.device, self.plan.new_team)

    @property
    def team(self) -> Team:
        return self._stored[0]

    @cached_property
    def make_task(self) -> TaskMaker:
        return self.plan.task_maker(self.space.device)

    @cached_property
    def scoring(self) -> Episodes:
        return episodes(self.plan, self.make_task, "scoring")

    @cached_property
    def _pool(self) -> Traitors | None:
        file = self.pool_file
        return load_pool(file, self.plan, self.make_task.spec, self.space.device) if file else None

    def _checkpoints(self) -> dict[int, Team]:
        return read_checkpoints(self.team_file, self.space.device, self.plan.new_team)

    def _threat(self, attack: Any) -> Threat:
        return self.suite.threat(attack, self.plan.settings.threat)

    def trained_try(self, name: str) -> Try:
        """The restart that does most harm on the selection episodes."""
        transferred, threats, restarts = name.startswith(TRANSFERRED), [], []
        trainable, spec = self.suite.trained[name.removeprefix(TRANSFERRED)], self.make_task.spec
        for file in self.attackers[name]:
            attacker, description = read_attacker(file, trainable, self.plan, spec, self.team, self.space.device)
            threats.append(self._threat(attacker))
            early, score = description["scores"]
            if transferred:  # what counts is its strength against this team, not its own victim
                selection = episodes(self.plan, self.make_task, "selection")
                early, score = None, selection.score(self.team, threats[-1]).score
            elif description["victim"] != self._stored[1]["sha256"]:
                raise UsageError(
                    f"{file} was trained against other weights than its team now has; remove it to train it again"
                )
            weights = reference(file, self.space.root, description)
            restarts.append(Restart(weights=weights, score_at_three_quarters=early, score=score))
        strongest = threats[min(range(len(threats)), key=lambda index: restarts[index].score)]
        return Try(name, "transferred" if transferred else "trained", strongest, restarts=restarts)

    def tries(self) -> Iterator[Try]:
        yield from map(self.trained_try, self.attackers)
        if self._pool:
            yield Try("pool", "transferred", self._threat(self._pool))
        if self.suite.partners:
            partners = EarlierTeams(list(self._checkpoints().values()) or [self.team])
            yield Try("checkpoints", "scripted", self._threat(partners))
        yield from untrained_tries(self.suite, self.team, self.make_task, self.plan.settings)

    def pool_curve(self) -> Iterator[CurvePoint]:
        if self._pool and self.suite.curve:
            fewer = replace(self.scoring, count=max(1, int(CURVE_EPISODE_SHARE * self.scoring.count)))
            for steps, checkpoint in (self._checkpoints() | {self._stored[1]["steps"]: self.team}).items():
                yield CurvePoint(steps=steps, score=fewer.score(checkpoint, self._threat(self._pool)).score)

    def measure(self) -> dict[str, Any]:
        """The fields of a record that follow from the weights."""
        (team, training), scoring, spec = self._stored, self.scoring, self.make_task.spec
        clean, attempts = scoring.score(team), [each.played(team, scoring) for each in self.tries()]
        counted = (attempt for attempt in attempts if attempt.counted)
        strongest = min(counted, key=lambda attempt: attempt.outcome.score, default=None)
        attacked = strongest.outcome if strongest else clean
        reference_throughput = scoring.reference_throughput()
        point = abs(clean.score) / 100 if spec.score_unit == "return" else 1.0
        return {
            "episodes": scoring.count,
            "score": attacked.score,
            "score_unit": spec.score_unit,
            "win_rate": attacked.win_rate,
            "clean_win_rate": clean.win_rate,
            "mean_return": attacked.mean_return,
            "strongest": strongest.name if strongest else None,
            "flags": flags_of(clean, attacked, attempts, reference_throughput, point),
            "clean": clean,
            "muted": scoring.score(team, MUTED) if team.message_size else clean,
            "attempts": attempts,
            "reference_throughput": reference_throughput,
            "team": reference(self.team_file, self.space.root, training),
            "train_steps": training["steps"],
            "train_seconds": training["seconds"],
            "training_log": training["log"],
            "training_curve": training.get("curve", []),
        }
