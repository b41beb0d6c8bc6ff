"""The numbers that shape a run; each defense's own are in `catalog/defenses.py`. `--set KEY=VALUE` changes one.

The values here are the fall-backs; a task's presets in `catalog/presets.py` override them for each budget.
"""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1, le=1000)]
Width = Annotated[int, Field(ge=1, le=1024)]
Batch = Annotated[int, Field(ge=1, le=65_536)]
Steps = Annotated[int, Field(ge=1, le=10**11)]


class Section(BaseModel):
    """A frozen group of settings. The docstring under a field is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """A field that only gets a new default keeps its parent's help text."""
        inherited = getattr(cls.__bases__[0], "model_fields", {})
        for name in cls.model_fields.keys() & inherited.keys():
            cls.model_fields[name].description = cls.model_fields[name].description or inherited[name].description


class RendezvousSettings(Section):
    agents: Annotated[int, Field(ge=2, le=32)] = 9
    """Size of the team."""
    signal: Weight = 1.25
    """Height of the true corner in a reading, against noise of deviation 1."""


class TrafficSettings(Section):
    arrival: Annotated[float, Field(gt=0, le=1)]
    """Chance that an entry starts a car at a step."""


class SpreadSettings(Section):
    agents: Annotated[int, Field(ge=2, le=32)] = 3
    """Size of the team, and the number of landmarks."""


class NavigationSettings(Section):
    cover_radius: Positive = 0.1
    """A landmark is covered by an agent nearer than this."""
    horizon: Count = 40
    """Steps in an episode."""
    strict: bool = False
    """Whether two agents touching at any step loses the episode, not only at the last."""


class PredatorPreySettings(Section):
    capture_radius: Positive = 0.33
    """A prey is caught by three predators nearer than this."""


class OutsideSettings(Section):
    options: dict[str, JsonValue] = {}
    """Keyword arguments for the environment's constructor, as a JSON object."""
    horizon: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Episodes are cut off after this many steps; unset, at the environment's own limit, or else at 1,000."""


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


class ThreatSettings(Section):
    traitors: Annotated[int, Field(ge=0)] | None = None
    """Teammates that are replaced; unset, 1, and 2 under `multi`."""
    switch_every: Count = 15
    """Steps after which `switch` draws the traitor's policy again."""
    forced: Annotated[int, Field(ge=0, le=100_000)] = 4
    """K: actions that `forced` may override in an episode."""
    forgers: Annotated[int, Field(ge=0)] = 1
    """Senders whose messages are forged."""
    forgery_bound: Weight | None = None
    """How far each number of a forgery may be from the honest message; unset, only the channel limits it."""
    cut_share: Share = 0.25
    """Share of the live pairs that may be cut at a step, rounded up."""


class AttackSettings(Section):
    steps: Steps = 500_000
    """Environment steps for each restart of a trained attacker."""
    masker_factor: Count = 1
    """How many times those steps a masker gets."""
    restarts: Count = 2
    """Attackers of each kind trained from scratch."""


class PoolSettings(Section):
    file: str | None = None
    """A pool that `mrbench pool` wrote, in place of the task's own."""
    steps: Steps | None = None
    """Environment steps for building a pool where none is shipped; unset, the budget's default `team.steps`."""


class ScoreSettings(Section):
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 2000
    """Episodes in a score, and as many others for choosing among restarts."""
    batch: Batch = 500
    """Episodes played at once. It does not change the score."""


class RunSettings(Section):
    """All sections. A run narrows `task` and `defense` to those of its own task and defense."""

    task: Section
    team: TeamSettings
    ppo: PpoSettings
    qmix: TeamQmixSettings
    maddpg: MaddpgSettings
    defense: Section
    threat: ThreatSettings
    attack: AttackSettings
    forger: ForgerSettings
    masker: MaskerSettings
    traitor: TraitorSettings
    pool: PoolSettings
    score: ScoreSettings
