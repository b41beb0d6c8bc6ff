"""The settings of a team's networks."""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.settings.learners import OptimiserSettings
from marlrobust_bench.settings.section import Batch, Count, Positive, Section, Share, Steps, Weight, Width


class TeamSettings(Section):
    steps: Steps = 1_000_000
    """Environment steps that a defense may spend, pre-training and inner attackers included."""
    hidden: Width = 32
    """Width of the encoder and its GRU."""
    message_size: Width = 16
    """Numbers in a message."""
    gate_warmup: Share = 0.25
    """Share of the steps during which every gate stays open."""
    gate_quantile: Share = 0.3
    """Links whose value reaches this quantile are labelled worth opening."""
    gate_threshold: Weight | None = None
    """In place of the quantile: the share of its receiver's uncertainty that a link must remove."""
    gate_confidence: Share = 0.5
    """A gate opens when the selector's probability is above this."""


class BeliefSettings(OptimiserSettings):
    hidden: Width = 32
    """Width of the belief's GRU."""
    final_learning_rate_share: Share = 1.0


class CapeSettings(OptimiserSettings):
    learning_rate: Positive = 5e-4
    final_learning_rate_share: Share = 1.0
    window: Annotated[int, Field(ge=1, le=256)] = 16
    """Recent steps that the local encoder reads."""
    width: Annotated[int, Field(ge=4, le=1024, multiple_of=4)] = 32
    """Width of the encoders."""
    blocks: Annotated[int, Field(ge=1, le=12)] = 1
    """Transformer blocks in the local encoder."""
    local_size: Annotated[int, Field(ge=2, le=1024)] = 6
    """Numbers in an agent's embedding."""
    global_size: Annotated[int, Field(ge=2, le=1024)] = 10
    """Numbers in the team's embedding."""
    local_encoder: bool = True
    """False is the ablation: the actor gets no embedding, and the global encoder reads only the present step."""
    global_encoder: bool = True
    """False is the ablation: the critic gets no embedding, and the loss takes the agents' mean."""
    updates: Count = 2
    """Gradient steps after each rollout."""
    batch: Batch = 128
    """Fresh windows in one gradient step, at most one an environment."""
    recalled: Annotated[int, Field(ge=2, le=65_536)] = 32
    """Windows from earlier iterations in one gradient step."""
    crop: Share = 0.5
    """Most of a window that a view's crop removes, as a share."""
    mask: Annotated[float, Field(ge=0, lt=1)] = 0.15
    """Share of a view's steps that are hidden."""
    temperature: Positive = 0.07
    """Sigma, of both losses."""
    distillation: Weight = 0.6
    """Kappa: the weight of the distillation loss. 0 is the ablation without it."""
    printed_loss: bool = False
    """Use Eq. 14 as printed, whose denominator holds only the negatives."""
