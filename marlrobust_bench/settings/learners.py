"""The settings of optimisers, backbones and attackers."""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.settings.section import Batch, Count, Positive, Section, Share, Weight, Width


class OptimiserSettings(Section):
    learning_rate: Positive = 3e-3
    """Adam's step size."""
    final_learning_rate_share: Share = 0.05
    """The step size falls linearly to this share of itself."""
    gradient_clip: Positive = 1.0
    """Largest norm of a gradient."""


class LearnerSettings(OptimiserSettings):
    envs: Batch = 64
    """Environments played at once."""
    length: Count = 10
    """Steps between updates, and the length of a recurrent chunk."""
    discount: Share = 0.95
    """Discount of later rewards."""
    trace: Share = 0.8
    """Lambda of GAE or of TD(lambda)."""

    @property
    def steps_per_update(self) -> int:
        return self.envs * self.length


class PpoSettings(LearnerSettings):
    epochs: Count = 2
    """Passes over each rollout."""
    minibatches: Count = 1
    """Parts that a pass is split into."""
    clip: Positive = 0.2
    """How far the probability ratio may move."""
    entropy: Weight = 0.05
    """Entropy bonus at the start."""
    final_entropy: Weight = 0.01
    """Entropy bonus from halfway on."""
    critic_hidden: Width = 32
    """Width of the critic."""


class ReplaySettings(LearnerSettings):
    length: Annotated[int, Field(ge=2, le=1000)] = 10  # a chunk's last step only serves as a bootstrap
    buffer_rollouts: Count = 32
    """Rollouts kept for replay."""
    buffer_megabytes: Positive = 700.0
    """Fewer rollouts are kept where they would take more memory than this."""
    updates: Count = 4
    """Gradient steps after each rollout."""
    batch: Batch = 32
    """Chunks in one gradient step."""
    target_rate: Share = 0.05
    """Share by which the target networks follow at each gradient step."""


class MaddpgSettings(ReplaySettings):
    learning_rate: Positive = 1e-3
    trace: Share = 0.6
    updates: Count = 2
    batch: Batch = 64
    critic_hidden: Width = 128
    """Width of the critic."""
    logit_penalty: Weight = 0.02
    """Weight of the mean squared logit, which keeps the actor exploring."""


class QmixSettings(ReplaySettings):
    final_epsilon: Share = 0.2
    """Exploration falls from 1 to this."""
    exploration_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """Share of training over which exploration falls."""
    mixer_hidden: Width = 8
    """Width of the mixer."""
    hypernet_hidden: Width = 32
    """Width of the networks that give the mixer its weights."""


class TeamQmixSettings(QmixSettings):
    final_epsilon: Share = 0.05
    exploration_share: Annotated[float, Field(gt=0, le=1)] = 0.15
    trace: Share = 0.6
    mixer_hidden: Width = 32
    hypernet_hidden: Width = 64


class ForgerSettings(PpoSettings):
    envs: Batch = 128
    minibatches: Count = 2
    # An attacker's step size stays up, or a flat last quarter would say nothing about convergence.
    final_learning_rate_share: Share = 1.0
    learning_rate: Positive = 4e-3
    discount: Share = 0.9
    entropy: Weight = 0.015
    final_entropy: Weight = 0.005
    hidden: Width = 32
    """Width of the forger's network."""


class MaskerSettings(QmixSettings):
    final_learning_rate_share: Share = 1.0
    # A cut acts within a step or two; later rewards mostly add noise.
    discount: Share = 0.5
    trace: Share = 0.0
    final_epsilon: Share = 0.5
    hidden: Width = 32
    """Width of the masking agents' network."""


class TraitorSettings(PpoSettings):
    final_learning_rate_share: Share = 1.0
    entropy: Weight = 0.02
    final_entropy: Weight = 0.005
    critic_hidden: Width = 64
    hidden: Width = 64
    """Width of the attacker's network."""
