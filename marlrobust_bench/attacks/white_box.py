"""Attacks that know the team's weights: projected gradient steps (Madry et al. 2018), and a search without gradients.

Each step is attacked on its own. The team's memory is held fixed meanwhile, and moves once, with the final input.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Box, Forgers, Proposal
from marlrobust_bench.teams.channel import Forgery, Tampering, deliver
from marlrobust_bench.teams.guard import Guarding
from marlrobust_bench.teams.policies import ILLEGAL, Categorical, one_hot

Aim = Literal["away", "worst"]
"""Away from the action that an undisturbed agent would take, or towards the one that it would like least."""
Objective = Callable[[Tensor], Tensor]
"""From an input, [env, agent, ...], to how good it is for each agent's part, [env, agent], or as a whole, [env, 1]."""
QUERIES_EACH_STEP = 5


def _keep_better(best: Tensor, best_value: Tensor, point: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    better = value > best_value
    return point.where(better.view(*better.shape, *[1] * (point.ndim - 2)), best), value.where(better, best_value)


def _best_of(objective: Objective, points: Iterator[Tensor]) -> Tensor:
    best = (first := next(points)), objective(first)
    for point in points:
        best = _keep_better(*best, point, objective(point))
    return best[0]


def _value_and_slope(objective: Objective, point: Tensor) -> tuple[Tensor, Tensor]:
    with torch.enable_grad():
        value = objective(variable := point.detach().requires_grad_())
        # The zero keeps the graph whole where a user's team gives no gradient.
        (slope,) = torch.autograd.grad(value.sum() + 0 * variable.sum(), variable)
    return value.detach(), slope


def projected_ascent(
    objective: Objective, box: Box, start: Tensor, steps: int, judge: Objective | None = None
) -> Tensor:
    """The best iterate, by `judge` where `objective` only stands in for it."""
    stride, point, best, best_value = 1.25 * (box.high - box.low) / steps, start, start, start.new_full((), -torch.inf)
    for _ in range(steps):
        value, slope = _value_and_slope(objective, point)
        best, best_value = _keep_better(best, best_value, point, judge(point) if judge else value)
        point = (point + stride * slope.sign()).clamp(*box)
    return _keep_better(best, best_value, point, (judge or objective)(point))[0]


def corner_search(objective: Objective, box: Box, start: Tensor, queries: int) -> Tensor:
    """From the corner `start`, [env, agent, forger, feature], move numbers to the other end wherever that pays.

    The first sweep moves all forgers together: alone, one seldom outweighs the others.
    """
    forgers, size = start.shape[2:]
    groups = min(size, max(1, queries // (forgers + 1)))
    together = one_hot(torch.arange(size, device=start.device) % groups, groups, torch.bool).T[:, None]
    alone = torch.eye(forgers, dtype=torch.bool, device=start.device)[:, None, :, None] & together
    best, best_value = start, objective(box.at(start))
    for moved in islice(cycle([*together, *alone.flatten(0, 1)]), queries):
        corner = (-best).where(moved, best)
        best, best_value = _keep_better(best, best_value, corner, objective(box.at(corner)))
    return box.at(best)


def harm_measure(scene: Scene, aim: Aim) -> Objective:
    """From preferences to each agent's log-odds of doing what the attack wants.

    They rise with the usual cross-entropy, but keep their slope however sure of itself the team is.
    """
    legal, sign = scene.now.legal, -1 if aim == "away" else 1
    action = Categorical(-sign * scene.undisturbed("undisturbed", scene.team), legal).greedy()
    others = legal & ~one_hot(action, legal.shape[-1], torch.bool)
    chooses = scene.now.alive & others.any(-1)

    def harm(preferences: Tensor) -> Tensor:
        odds = preferences.gather(-1, action[..., None])[..., 0] - preferences.where(others, ILLEGAL).logsumexp(-1)
        return (sign * odds).where(chooses, 0.0)

    return harm


@dataclass(frozen=True)
class WhiteBoxForger:
    """Finds the messages, or the silence, that mislead each receiver most. The real defense judges them all."""

    aim: Aim
    steps: int
    way: Literal["stand-in", "echo", "leap", "bypass", "search"] = "stand-in"
    """See "With gradients" in docs/scores.md."""

    def __call__(self, scene: Scene, forgers: Forgers) -> Proposal:
        team, harm, box = scene.team, harm_measure(scene, self.aim), forgers.box
        noise = 2 * scene.random.uniform(team.units, *forgers.honest.shape[1:]) - 1
        speaking = torch.ones_like(noise[..., 0], dtype=torch.bool)

        def objective(
            said: Tensor, guarding: Guarding | None = scene.guarding, soft: bool = False, gates: Tensor = speaking
        ) -> Tensor:
            assert scene.speech
            inbox = deliver(scene.speech, scene.now.alive, Tampering(Forgery(forgers.slots, said, gates)))
            return harm(team.decide(scene.features, inbox, guarding, soft).preferences)

        guide = partial(objective, guarding=None) if self.way == "bypass" else partial(objective, soft=True)
        if self.way == "search":
            start = noise[:, :, :1].sign().expand_as(noise)
            best = corner_search(objective, box, start, QUERIES_EACH_STEP * self.steps)
        elif self.way == "leap":
            starts = (box.at(2 * scene.random.uniform(team.units, 1, noise.shape[-1]) - 1) for _ in range(self.steps))
            best = _best_of(objective, (box.at(_value_and_slope(guide, start)[1].sign()) for start in starts))
        else:
            start = box.at(noise)
            if self.way == "echo":
                assert scene.speech
                said = (each[:, None, None].expand_as(noise).clamp(*box) for each in scene.speech.messages.unbind(1))
                start = _best_of(objective, said)
            best = projected_ascent(guide, box, start, self.steps, objective if team.guard else None)
        return Proposal(best, speaking & (objective(best) >= objective(best, gates=~speaking))[..., None])


@dataclass(frozen=True)
class WhiteBoxDeceiver:
    """Finds the observations that mislead the team most, also by way of the messages and gates that they cause."""

    aim: Aim
    steps: int
    bypass: bool = False
    """Whether its gradients are those of the team without its guard."""

    def __call__(self, scene: Scene, box: Box) -> Tensor:
        team, harm = scene.team, harm_measure(scene, self.aim)

        def objective(obs: Tensor, soft: bool = True) -> Tensor:
            features, _ = team.encode(obs, scene.recalled)
            if (speech := team.speak(features)) is None:
                return harm(team.decide(features, None).preferences)
            inbox = deliver(speech, scene.now.alive, Tampering())
            guarding = None if soft and self.bypass else scene.guarding
            verdict = team.decide(features, team.soften_gates(features, inbox) if soft else inbox, guarding, soft)
            # One observation moves many agents, and none is worth pushing further once it has turned.
            return functional.logsigmoid(harm(verdict.preferences)).sum(-1, keepdim=True)

        start = box.at(2 * scene.random.uniform(*box.low.shape[1:]) - 1)
        return projected_ascent(
            objective, box, start, self.steps, (lambda obs: objective(obs, False)) if team.guard else None
        )
