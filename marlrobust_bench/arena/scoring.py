"""Scoring a team: one episode a slot, every one played to its end, with greedy actions."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Arena, Moment
from marlrobust_bench.arena.threats import Threat
from marlrobust_bench.compute.graphs import graphed
from marlrobust_bench.compute.random import RandomStream, derive_seed
from marlrobust_bench.errors import DivergenceError
from marlrobust_bench.results import Outcome, Spent
from marlrobust_bench.tasks.contract import TaskMaker
from marlrobust_bench.teams.channel import live_links
from marlrobust_bench.teams.filters import Filters
from marlrobust_bench.teams.team import Team

TALLIES = (
    "member",
    "seized",
    "won",
    "return",
    "throughput",
    "live",
    "open",
    "cut",
    "forged",
    "flagged",
    "caught",
    "acting",
    "certified",
    "not finite",
    "discarded",
)


@dataclass(frozen=True)
class Episodes:
    """A fixed set of episodes. Every team that plays it meets the same starts and the same forgers."""

    make_task: TaskMaker
    seed: int
    count: int
    batch: int

    def arena(self, team: Team, threat: Threat | None, first_slot: int, envs: int) -> Arena:
        """Where some of these episodes are about to begin."""
        random = RandomStream(derive_seed(self.seed, "threat"), envs, self.make_task.device, first_slot)
        return Arena(self.make_task(envs, self.seed, first_slot), team, threat, random)

    def play(self, team: Team, threat: Threat | None = None) -> dict[str, Tensor]:
        """Each of `TALLIES` for each episode, and "traitors", [agent, episode]."""
        batches = [_first_episodes(self.arena(team, threat, *batch)) for batch in self._batches()]
        traitors, tallies = torch.cat(batches, 1).cpu().split([team.units, len(TALLIES)])
        return dict(zip(TALLIES, tallies, strict=True)) | {"traitors": traitors > 0}

    def score(self, team: Team, threat: Threat | None = None) -> Outcome:
        tallies = self.play(team, threat)
        total = {name: tally.sum().item() for name, tally in tallies.items()}
        if total["not finite"]:
            raise DivergenceError(
                "the team or its attacker produced NaN or infinity while being scored; no score was written"
            )
        spec, links = self.make_task.spec, max(total["live"], 1)
        win_rate, mean_return = total["won"] / self.count, total["return"] / self.count
        members = range(threat.members if threat and threat.members > 1 else 0)

        def score_of(chosen: Tensor) -> float | None:
            means = (tallies[name][chosen].mean().item() for name in ("won", "return"))
            return round(spec.score(*means), 10) if chosen.any() else None

        def share(part: float, whole: float) -> float | None:
            return part / whole if whole else None

        filtered, certifies = isinstance(team.guard, Filters), team.certifies(threat.forgers if threat else 0)
        false_alarms = share(total["flagged"] - total["caught"], total["open"] - total["forged"])
        return Outcome(
            win_rate=win_rate if spec.has_win else None,
            score=round(spec.score(win_rate, mean_return), 10),
            mean_return=mean_return,
            discarded=int(total["discarded"]),
            throughput=None if spec.throughput_action is None else total["throughput"] / self.count,
            open_links=total["open"] / links,
            spent=Spent(
                forged_links=total["forged"] / links,
                cut_links=total["cut"] / links,
                seized_actions=total["seized"] / self.count,
            ),
            slot_scores=list(map(score_of, tallies["traitors"])) if total["traitors"] else [],
            member_scores=[score_of(tallies["member"] == member) for member in members],
            certified=share(total["certified"], total["acting"]) if certifies else None,
            false_alarms=false_alarms if filtered else None,
            caught=share(total["caught"], total["forged"]) if filtered else None,
        )

    def reference_throughput(self) -> float | None:
        """The throughput when every agent always takes the task's throughput action."""
        spec, total = self.make_task.spec, 0.0
        if spec.throughput_action is None:
            return None
        for first_slot, envs in self._batches():
            task = self.make_task(envs, self.seed, first_slot)
            actions = torch.full((task.envs, spec.agents), spec.throughput_action, device=task.device)
            for _ in range(spec.horizon):
                task.advance(actions)
                total += task.now.throughput.sum().item()
        return total / self.count

    def _batches(self) -> Iterator[tuple[int, int]]:
        for first_slot in range(0, self.count, self.batch):
            yield first_slot, min(self.batch, self.count - first_slot)


def _first_episodes(arena: Arena) -> Tensor:
    """[agent, then tally; env]. A slot that has finished stops counting, or short episodes would count more often."""
    task = arena.task
    playing = torch.ones(task.envs, dtype=torch.bool, device=task.device)
    totals = torch.zeros(task.spec.agents + len(TALLIES), task.envs, dtype=torch.float64, device=task.device)

    def step() -> Tensor:
        moment = arena.play(task.snapshot())
        totals.add_(_tallies(moment).where(playing, 0.0))
        totals[:-1].masked_fill_(moment.after.discarded & playing, 0)  # the slot's next episode counts in its place
        return playing.logical_and_(~moment.after.finished | moment.after.discarded).any()

    play = graphed(step, task.device) if arena.capturable else step
    while play():
        pass
    return totals


def _tallies(moment: Moment) -> Tensor:
    after, (*_, tampering, inbox, (preferences, _, certified, flagged)) = moment.after, moment.decision
    alive = moment.before.alive
    live = live_links(alive)
    nothing = torch.zeros_like(live)
    delivered, cut = (inbox.open, live & ~inbox.reachable) if inbox else (nothing, nothing)
    forged = nothing
    if tampering.forgery:
        forged = delivered & torch.zeros_like(alive).scatter_(1, tampering.forgery.senders, True)[:, None]
    flagged = nothing if flagged is None else flagged & delivered
    links = (flags.sum((1, 2)) for flags in (live, delivered, cut, forged, flagged, flagged & forged))
    votes = alive.sum(1), (alive & (False if certified is None else certified)).sum(1)
    tallies = (
        after.won,
        after.reward,
        after.throughput,
        *links,
        *votes,
        ~preferences.sum((1, 2)).isfinite(),
        after.discarded,
    )
    traitors, member, seized = nothing[:, 0], torch.zeros_like(after.won), torch.zeros_like(after.won)
    if takeover := moment.takeover:
        traitors, seized = takeover.traitors, takeover.seized.sum(1)
        member = takeover.member * (moment.before.clock == 0)
    return torch.cat([traitors.T.double(), torch.stack([tally.double() for tally in (member, seized, *tallies)])])
