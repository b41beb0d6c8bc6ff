"""The settings of a team's networks."""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.settings.learners import OptimiserSettings
from marlrobust_bench.settings.section import Batch, Count, Positive, Section, Share, Steps, Weight, Width


class InfluenceSettings(OptimiserSettings):
    learning_rate: Positive = 5e-3
    final_learning_rate_share: Share = 0.0
    hidden: Width = 32
    """Width of I2C's critic of the joint action."""
    discount: Share = 0.5
    """That critic's discount."""
    sharpness: Positive = 1.0
    """Lambda: the inverse temperature of the causal influence, on rewards of deviation 1."""
    quantile: Share = 0.5
    """Links whose causal influence reaches this quantile are labelled worth a request."""
    confidence: Share = 0.35
    """An agent asks when its prior, trained on balanced classes, gives a probability above this."""
    updates: Count = 1
    """Gradient steps of critic and prior after each rollout."""
    regulariser: Weight = 0.01
    """Eta: the weight of I2C's correlation regulariser."""


class TeamSettings(Section):
    steps: Steps = 1_000_000
    """Environment steps that a defense may spend, pre-training and inner attackers included."""
    hidden: Width = 32
    """Width of the encoder and its GRU."""
    message_size: Width = 16
    """Numbers in a T2MAC message, or in a TarMAC value."""
    key_size: Width = 8
    """Numbers in a TarMAC key."""
    gate_warmup: Share = 0.25
    """Share of the steps during which every gate stays open."""
    gate_quantile: Share = 0.3
    """T2MAC labels the links whose value reaches this quantile as worth opening."""
    gate_threshold: Weight | None = None
    """In place of the quantile: the share of its receiver's uncertainty that a link must remove."""
    gate_confidence: Share = 0.5
    """T2MAC opens a gate when its selector's probability is above this."""
    influence: InfluenceSettings = InfluenceSettings()


class EnsembleSettings(Section):
    forgers: Count = 1
    """C: the forging senders that the certificate allows for."""
    subset: Count | None = None
    """k: messages in a subset; unset, the most that leave over half of at most 256 subsets free of forgers."""
    samples: Annotated[int, Field(ge=1, le=4096)] | None = None
    """D: vote over this many subsets, drawn at each step; unset, over all."""


class FilterSettings(Section):
    members: Annotated[int, Field(ge=2, le=64)] = 4
    """Filters, and attackers, when the loop ends: a first pair, and one more for each iteration."""
    hidden: Width = 32
    """Width of a filter."""


class TrustSettings(OptimiserSettings):
    learning_rate: Positive = 0.01
    final_learning_rate_share: Share = 0.3
    hidden: Width = 32
    """Width of the network that weighs messages."""


class OracleSettings(Section):
    """Asks for a team that is told who is compromised."""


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
