"""The settings of the built-in defenses."""

from typing import Annotated

from pydantic import Field

from marlrobust_bench.settings.learners import (
    ForgerSettings,
    MaskerSettings,
    PpoSettings,
    ReplaySettings,
    TraitorSettings,
)
from marlrobust_bench.settings.section import Batch, Count, Positive, Section, Share, Weight, Width
from marlrobust_bench.settings.teams import (
    BeliefSettings,
    CapeSettings,
    EnsembleSettings,
    FilterSettings,
    TrustSettings,
)

InnerShare = Annotated[float, Field(gt=0, lt=1)]
Members = Annotated[int, Field(ge=1, le=64)]


class FineTuningSettings(Section):
    schedule_from: Share = 0.5
    """Where the team's step size and exploration resume after pre-training, as a share of their course."""


class CutTrainingSettings(FineTuningSettings):
    cut_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    """Most of the live pairs that are cut at a step of training, as a share, rounded up."""
    clean_share: Share = 0.5
    """Share of training episodes with no cuts."""


class SwapTrainingSettings(FineTuningSettings):
    traitors: Count = 1
    """Teammates replaced in a training episode."""
    traitor_chance: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Share of training episodes that have traitors."""


class RandomSettings(CutTrainingSettings, SwapTrainingSettings):
    """The track decides which half applies."""

    clean_share: Share = 0.25


class DmacSettings(CutTrainingSettings):
    rounds: Count = 3
    """Times that the masker and then the team are trained."""
    masker_share: InnerShare = 0.3
    """Share of the steps after pre-training that go to the masker."""
    mask_cost: Positive = 0.001
    """Eq. 2's w2: the price of one cut, against w1 = 1 on the team's normalised reward."""
    gates_only: bool = False
    """The ablation: retrain only the part that chooses links, and leave the rest as it was halfway."""
    masker: MaskerSettings = MaskerSettings()


class AmeSettings(EnsembleSettings, FineTuningSettings):
    schedule_from: Share = 0.0


class FilterLearnerSettings(PpoSettings):
    learning_rate: Positive = 0.01
    discount: Share = 0.6
    final_learning_rate_share: Share = 0.2
    minibatches: Count = 4
    epochs: Count = 1
    entropy: Weight = 0.0
    final_entropy: Weight = 0.0


class RMacrlSettings(FineTuningSettings):
    team_share: InnerShare = 0.5
    """Share of the steps after pre-training that finish the team's own training, before it is frozen."""
    forgers: Count = 1
    """Senders that an attacker speaks for in training."""
    mix: Share = 1.0
    """Share of the true message that an attacker removes before it adds its perturbation."""
    distance_cost: Weight = 0.01
    """An attacker's price for the mean square of its perturbation, in deviations of the team's reward."""
    detection_weight: Weight = 5.0
    """Weight of the detector's cross-entropy, against 1 for PPO's loss."""
    reconstruction_weight: Weight = 0.05
    """Weight of the reconstructor's squared error."""
    filters: FilterSettings = FilterSettings()
    learner: FilterLearnerSettings = FilterLearnerSettings()
    forger: ForgerSettings = ForgerSettings()


class M3ddpgSettings(FineTuningSettings):
    schedule_from: Share = 0.25
    step: Share = 0.01
    """Alpha: how far teammates' actions, or on QMIX their values, are moved towards the worst."""


class RapSettings(SwapTrainingSettings):
    schedule_from: Share = 0.25
    members: Members = 5
    """Traitors in the population."""
    traitor: TraitorSettings = TraitorSettings()


class EirMappoSettings(SwapTrainingSettings):
    traitor_chance: Annotated[float, Field(gt=0, le=1)] = 0.5
    worst_slots_first: bool = True
    """Hijack more often the agents whose loss hurts most."""
    belief: BeliefSettings = BeliefSettings()
    traitor: TraitorSettings = TraitorSettings()


class LeagueSettings(Section):
    """The track decides which apply."""

    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0.4
    """Share of the steps before the league: beside a deserter, or on the message track without attack."""
    schedule_from: Share = 0.25
    """Where the team's step size and exploration resume after the warm-up, as a share of their course."""
    clean_share: Annotated[float, Field(ge=0, lt=1)] = 0.03
    """Share of the league's episodes that have no attack."""
    traitors: Count = 1
    """Teammates replaced in a training episode."""
    scripts: Annotated[int, Field(ge=0, le=4096)] = 256
    """Random scripts among the league's traitors."""
    recruits: Annotated[int, Field(ge=0, le=64)] = 3
    """Traitors that learn from scratch beside the team, one after another, and then stay in the league."""
    recruit_share: InnerShare = 0.45
    """Share of the attacked episodes that go to the one that is learning."""
    focus: Annotated[float, Field(ge=0, le=100)] = 3.0
    """The others are drawn by their harm to this power. 0 draws them evenly."""
    forgers: Count = 1
    """Senders that are forged in a training episode."""
    gradient_steps: Count = 3
    """Of the forger, at each step of an episode."""
    use_trust: bool = True
    """Whether each message counts by the probability that it is honest."""
    trust: TrustSettings = TrustSettings()
    traitor: TraitorSettings = TraitorSettings()


class DaagCapeSettings(SwapTrainingSettings):
    iterations: Members = 5
    """Times that the generator and then the team are trained."""
    generator_share: InnerShare = 0.5
    """Share of the steps after the warm-up that go to the generator."""
    styles: Annotated[int, Field(ge=2, le=64)] = 6
    """K: styles that the generator learns."""
    style_weight: Weight = 0.5
    """Eq. 8's weight of the style reward, against 1 for the task's. 0 is the ablation without mutual information."""
    two_critics: bool = True
    """Value task and style rewards apart. False is the ablation without the multi-objective critic."""
    use_cape: bool = True
    """False is the ablation without CAPE."""
    cape: CapeSettings = CapeSettings()
    traitor: TraitorSettings = TraitorSettings()


class SparseAttackerSettings(ReplaySettings):
    envs: Batch = 32
    updates: Count = 2
    batch: Batch = 96
    final_learning_rate_share: Share = 1.0
    discount: Share = 0.99
    hidden: Width = 64
    """Width of an attacker's network."""
    strike_rate: InnerShare = 0.05
    """Delta: the share of steps at which the prior attacks."""
    temperature: Positive = 0.04
    """Lambda: the weight of the sparse-action regulariser, in deviations of the team's reward."""
    smoothing: Share = 0.02
    """b: the least probability of a choice."""
    diversity: Weight = 1e-3
    """Alpha: the weight of the population's Jensen-Shannon divergence."""


class RomanceSettings(FineTuningSettings):
    schedule_from: Share = 0.25
    times: Count = 4
    """K: actions that an attacker may force in a training episode."""
    generations: Count = 12
    """Times that attackers are selected, trained and archived, and the team trained."""
    evolving_share: Annotated[float, Field(gt=0, le=1)] = 0.625
    """Share of the generations in which attackers still learn."""
    attacker_share: InnerShare = 0.5
    """Share of such a generation's steps that go to them."""
    population: Members = 4
    """Attackers trained in a generation."""
    capacity: Members = 15
    """Attackers in the archive."""
    trial_episodes: Count = 4
    """Episodes that measure an attacker's quality."""
    attacker: SparseAttackerSettings = SparseAttackerSettings()
