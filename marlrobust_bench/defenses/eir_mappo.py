"""EIR-MAPPO (Li et al., ICLR 2024): agents infer who is hijacked, and act on that belief.

The belief network is in `teams/belief.py`.
"""

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.defenses.interface import Defense, TrainingContext
from marlrobust_bench.learners.student import Observer, Student
from marlrobust_bench.settings.defenses import EirMappoSettings
from marlrobust_bench.settings.teams import BeliefSettings
from marlrobust_bench.teams.belief import Belief
from marlrobust_bench.teams.player import masked_mean

RETURN_DECAY = 0.95


class BeliefStudent(Student):
    """Binary cross-entropy between each loyal agent's belief and the true types."""

    memory: Tensor

    def __init__(self, belief: Belief, settings: BeliefSettings, context: TrainingContext) -> None:
        super().__init__(settings)
        self.belief = belief
        self.register_buffer("memory", torch.zeros(context.envs, context.spec.agents, belief.memory_size))
        self.prepare(context.device, belief.parameters())

    def update(self, rollout: Rollout) -> Tensor:
        assert rollout.takeover
        inputs, memory, beliefs = rollout.turn.inputs, self.memory, []
        for obs, remembers in zip(inputs.obs, inputs.remembers[..., None], strict=True):
            logits, memory = self.belief.logits(obs, memory * remembers)
            beliefs.append(logits)
        logits = torch.stack(beliefs)
        types = rollout.takeover.traitors[..., None, :].expand_as(logits).float()
        losses = functional.binary_cross_entropy_with_logits(logits, types, reduction="none")
        loss = masked_mean(losses.mean(-1), rollout.turn.active)
        self.descend(loss)
        self.memory.copy_(memory.detach())
        return loss.detach()


class HijackOdds(Observer):
    """Draws slots by the softmax of minus the team's return when each is hijacked.

    Half of the odds stay uniform, or the return of a slot that is never drawn would never be measured again.
    """

    odds: Tensor
    earned: Tensor
    totals: Tensor

    def __init__(self, context: TrainingContext) -> None:
        super().__init__()
        self.register_buffer("odds", torch.ones(context.spec.agents))
        self.register_buffer("earned", torch.zeros(context.envs))
        self.register_buffer("totals", torch.zeros(2, context.spec.agents))  # episodes, and their returns
        self.to(context.device)

    def update(self, rollout: Rollout) -> Tensor:
        assert rollout.takeover
        self.totals *= RETURN_DECAY
        for reward, ended, traitors in zip(
            rollout.after.reward, rollout.after.finished, rollout.takeover.traitors, strict=True
        ):
            self.earned += reward
            self.totals += torch.stack([ended.float(), ended * self.earned]) @ traitors.float()
            self.earned.masked_fill_(ended, 0)
        returns = self.totals[1] / self.totals[0].clamp(min=1e-6)
        self.odds.copy_((-returns).softmax(0) + 1 / len(returns))
        return returns.mean()


class EirMappo(Defense):
    Settings = EirMappoSettings
    settings: EirMappoSettings

    @property
    def insight(self) -> BeliefSettings:
        return self.settings.belief

    def train(self, context: TrainingContext) -> None:
        settings, belief = self.settings, context.team.insight
        assert isinstance(belief, Belief)
        hijacker = Traitors(context.spec, settings.traitor.hidden, settings.traitors)
        context.enrol(hijacker, settings.traitor, context.steps_left)
        slots = HijackOdds(context)
        odds = slots.odds if settings.worst_slots_first else None
        threat = Swap(hijacker, settings.traitors, chance=settings.traitor_chance, odds=odds)
        beside = [hijacker, BeliefStudent(belief, settings.belief, context), slots]
        context.reschedule(settings.schedule_from)
        context.train(context.team, context.steps_left, threat, beside)
        context.keep("hijacker", hijacker)
