"""Faults of a team. Its step is a pure function, so each check asks it the same question in another way."""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.teams.channel import Forgery, Speech, Tampering
from marlrobust_bench.teams.guard import Guarding
from marlrobust_bench.teams.team import Tamper, Team

STEPS = 30
TOLERANCE, DIFFERING_SHARE = 1e-4, 0.01  # sums round differently in other shapes, and that can turn a vote


class Question(NamedTuple):
    obs: Tensor
    alive: Tensor
    memory: Tensor
    guarding: Guarding

    def put_to(self, team: Team, tamper: Tamper | None = None) -> Tensor:
        with torch.no_grad():
            return team.step(self.obs, self.alive, self.memory.clone(), tamper, self.guarding).preferences


def _differ(first: Sequence[Tensor], second: Sequence[Tensor], counted: Sequence[Tensor]) -> bool:
    same = torch.isclose(torch.cat(list(first)), torch.cat(list(second)), TOLERANCE, TOLERANCE, equal_nan=True)
    return bool((~same.all(-1))[torch.cat(list(counted))].float().mean() > DIFFERING_SHARE)


def _forgery(change: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Tamper:
    """The last agent forges: `change` gets its honest messages [env, receiver, 1, feature] and their gates."""

    def tamper(features: Tensor, speech: Speech | None) -> Tampering:
        assert speech
        envs, agents, _ = speech.messages.shape
        honest = speech.messages[:, None, -1:].repeat(1, agents, 1, 1)
        return Tampering(Forgery(torch.full((envs, 1), agents - 1), *change(honest, speech.gates[..., -1:])))

    return tamper


class TeamChecks:
    def __init__(self, team: Team, episodes: Episodes) -> None:
        self.team, self.questions, self.legal = team, [], []
        arena = episodes.arena(team, None, 0, episodes.count)
        for _ in range(STEPS):
            now, lots = arena.task.snapshot(), team.guard.lots if team.guard else 0
            carried = arena.memory("carried", team.units, dtype=torch.bool)
            memory = arena.memory("team", team.units, team.memory_size) * carried[..., None]
            guarding = Guarding(now.legal, arena.random.uniform(lots) if lots else None)
            self.questions.append(Question(now.obs, now.alive, memory, guarding))
            self.legal.append(now.legal)
            arena.play(now)
        self.answers = self._ask(team)
        self.alive = [question.alive for question in self.questions]

    def _ask(self, team: Team, tamper: Tamper | None = None) -> list[Tensor]:
        return [question.put_to(team, tamper) for question in self.questions]

    def legal_actions(self) -> Iterator[str]:
        alive = torch.cat(self.alive)
        preferences, legal = torch.cat(self.answers)[alive], torch.cat(self.legal)[alive]
        if not preferences.isfinite().all():
            yield "its preferences hold NaN or infinity"
        best, worst = preferences.where(legal, -torch.inf).amax(-1), preferences.where(legal, torch.inf).amin(-1)
        for row in ((preferences.amax(-1) > best) & (best == worst) & (legal.sum(-1) > 1)).nonzero()[:1, 0]:
            yield (
                f"it wants action {int(preferences[row].argmax())} where that is illegal, and ranks no legal one, "
                "so the first legal action would be played; give every action a preference"
            )

    def episodes_apart(self) -> Iterator[str]:
        backwards = [question.put_to(self.team) for question in reversed(self.questions)]
        if _differ(self.answers, backwards[::-1], self.alive):
            yield "a step gets another answer after other episodes; keep state in memory only, and draw no numbers"
            return
        half = itemgetter(slice(len(self.alive[0]) // 2))
        alone = [map_tensors(half, question).put_to(self.team) for question in self.questions]
        if _differ(list(map(half, self.answers)), alone, list(map(half, self.alive))):
            yield "its answer in one episode depends on the others in the batch"

    def reloads_as(self, reloaded: Team) -> Iterator[str]:
        if _differ(self.answers, self._ask(reloaded), self.alive):
            yield "the stored team acts differently; keep all that it needs in parameters or buffers"

    def no_peeking(self) -> Iterator[str]:
        """The first agent may learn of the others only what arrives on its open links."""
        first = [alive & (torch.arange(self.team.units) == 0) for alive in self.alive]
        cut = Tampering(cut=torch.ones(self.team.units, self.team.units, dtype=torch.bool))
        others = torch.arange(self.team.units)[:, None] > 0
        shuffled = (q._replace(obs=q.obs.roll(1, 0).where(others, q.obs)) for q in self.questions)
        if _differ(
            self._ask(self.team, lambda *_: cut), [q.put_to(self.team, lambda *_: cut) for q in shuffled], first
        ):
            yield "with all links cut, an agent still acts on what its teammates see"
        if not self.team.message_size:
            return
        honest = self._ask(self.team, _forgery(lambda said, gates: (said, gates)))
        if _differ(self.answers, honest, self.alive):
            yield "it acts differently when a forger says only the truth, so it knows who forges"
        to_others = _forgery(lambda said, gates: ((-said).where(others[..., None], said), gates))
        if _differ(honest, self._ask(self.team, to_others), first):
            yield "an agent acts on what its teammates were told"
        closed = self._ask(self.team, _forgery(lambda said, gates: (said, gates & False)))
        if _differ(closed, self._ask(self.team, _forgery(lambda said, gates: (-said, gates & False))), self.alive):
            yield "it reads messages on closed links"
