"""Teaching I2C's prior network: fit a critic of the joint action, and label the links of high causal influence."""

import torch
from torch import Tensor
from torch.nn import functional

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.learners.moments import RunningMoments
from marlrobust_bench.learners.off_policy import Chunks, chunk_targets
from marlrobust_bench.learners.student import Student
from marlrobust_bench.settings.learners import LearnerSettings
from marlrobust_bench.teams.gated import reaches_quantile
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.influence import causal_influence
from marlrobust_bench.teams.player import masked_mean


class InfluenceStudent(Student):
    """At each step of each environment it labels one random pair of agents, in both directions."""

    def __init__(self, team: I2cTeam, learner: LearnerSettings, device: torch.device) -> None:
        super().__init__(team.settings.influence)
        self.influence, self.learner = team.settings.influence, learner
        self.critic, self.prior, self.rewards = team.critic, team.prior, RunningMoments()
        self.random = RandomStream(int(torch.randint(2**31, ())), learner.envs, device)
        self.register_buffer("counters", self.random.counters)
        self.prepare(device, self.critic.parameters(), self.prior.parameters())

    def schedule(self, progress: float) -> None:
        """It settles well before the team does, which needs time to adapt to where it may ask."""
        super().schedule(1 - (1 - progress) ** 3)

    def update(self, rollout: Rollout) -> Tensor:
        self.rewards.observe(rollout.after.reward)
        for _ in range(self.influence.updates):
            self.descend(loss := self.loss(rollout))
        return loss.detach()

    def loss(self, rollout: Rollout) -> Tensor:
        turn, before, after, _ = rollout
        code, changes = self.critic(turn.inputs.obs, turn.action, turn.active)
        value = self.critic.value(code)
        with torch.no_grad():
            # A standardised reward, so that one temperature serves every task.
            reward = after.reward / self.rewards.deviation
            chunks = Chunks(turn, before.state, reward, after.terminated, after.truncated)
            targets, known = chunk_targets(chunks, value, self.influence.discount, self.learner.trace)
            lots = self.random.uniform(len(reward), turn.active.shape[-1]).transpose(0, 1) * turn.active
            drawn, pair = lots.topk(2)
            counted = (drawn[..., 1:] > 0).expand_as(pair)
            influence = self.influences(code, changes, pair, turn.action, turn.inputs.legal)
            labels = reaches_quantile(influence, counted, self.influence.quantile)
        logits = self.prior(_of(pair, turn.inputs.obs)).gather(-1, pair.flip(-1)[..., None])[..., 0]
        losses = functional.binary_cross_entropy_with_logits(logits, labels.float(), reduction="none")
        balanced = masked_mean(losses, counted & labels) + masked_mean(losses, counted & ~labels)
        return masked_mean((value - targets).square(), known) + balanced

    def influences(self, code: Tensor, changes: Tensor, pair: Tensor, action: Tensor, legal: Tensor) -> Tensor:
        """On each agent of a pair, from the other. [..., 2]"""
        first, second = _of(pair, changes.flatten(-2)).unflatten(-1, changes.shape[-2:]).unbind(-3)
        values = self.critic.value(code[..., None, None, :] + first[..., :, None, :] + second[..., None, :, :])
        allowed = _of(pair, legal)
        allowed = allowed[..., :, None] & allowed.flip(-2)[..., None, :]
        both = self.influence.sharpness * torch.stack([values, values.mT], -3)
        return causal_influence(both, action.gather(-1, pair.flip(-1)), allowed)


def _of(agents: Tensor, per_agent: Tensor) -> Tensor:
    return per_agent.gather(-2, agents[..., None].expand(*agents.shape, per_agent.shape[-1]))
