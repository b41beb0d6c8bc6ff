"""DMAC_Adv (Ma et al. 2025, section 3.2): masking agents, one a pair, that learn to cut the links that matter."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.pairs import live_pairs, to_pairs
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import within_budget
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import live_links
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical

GRAPH_ROUNDS = 2
PAIR_RANK = 8  # of each action's bilinear form
NEAREST = 0.1  # Eq. 3 divides by the distance, which is 0 for agents on one cell


def graph_embedding(attributes: Tensor, distance: Tensor, alive: Tensor, rounds: int = GRAPH_ROUNDS) -> Tensor:
    """Eq. 3: each round adds the mean of the other living agents' embeddings, each divided by its distance."""
    neighbours = live_links(alive)
    weights = neighbours / (distance.clamp(min=NEAREST) * neighbours.sum(-1, keepdim=True).clamp(min=1))
    embedding = attributes
    for _ in range(rounds):
        embedding = embedding + weights @ embedding
    return embedding


class MaskerInputs(NamedTuple):
    features: Tensor
    """[..., agent, feature]: h, an agent's observation joined to its embedding."""
    live: Tensor
    """[..., pair], bool"""


class BudgetedCuts(Categorical):
    """Keep (0) or cut (1) for each pair, where the pairs that gain most from a cut share one budget."""

    def __init__(self, values: Tensor, live: Tensor, agents: int, share: float, spend_all: bool) -> None:
        super().__init__(values)
        self.live, self.agents, self.share, self.spend_all = live, agents, share, spend_all

    def greedy(self) -> Tensor:
        return self._cuts(self.preferences[..., 1] - self.preferences[..., 0])

    def explore(self, epsilon: Tensor, random: RandomStream) -> Tensor:
        """Random cuts isolate one random agent first. Scattered ones rarely change an action, and teach nothing."""
        exposure, pairs = random.uniform(self.agents), self.live.shape[-1]
        isolated = exposure == exposure.amax(-1, keepdim=True)
        cuts = self._cuts(to_pairs(isolated[:, :, None] | isolated[:, None, :]) + random.uniform(pairs))
        if not self.spend_all:  # half the time make fewer, to learn what a cut costs
            cuts = cuts * (random.uniform(pairs) < 2 * random.uniform(1))
        return cuts.where(random.uniform(1) < epsilon, self.greedy())

    def _cuts(self, gain: Tensor) -> Tensor:
        if self.spend_all:
            gain = gain - gain.amin(-1, keepdim=True) + 1e-6
        return within_budget(gain, self.live, self.share).long()


class Masker(Player):
    """With a `mask_cost` it cuts only where that pays (Eq. 2). Without one it always spends its whole budget."""

    adversarial = True
    shares_budget = True
    units_are_agents = False

    def __init__(self, spec: TaskSpec, hidden: int, share: float, mask_cost: float = 0.0) -> None:
        super().__init__()
        self.spec, self.share, self.mask_cost = spec, share, mask_cost
        self.units = spec.agents * (spec.agents - 1) // 2
        self.agent = nn.Sequential(linear(2 * spec.obs_size + 2, hidden), nn.ReLU(), linear(hidden, hidden), nn.ReLU())
        self.left, self.right = (linear(hidden, 2 * PAIR_RANK, 0.3) for _ in range(2))

    def cost(self, action: Tensor) -> Tensor:
        """The second part of Eq. 2's reward: w2 times the number of masks."""
        return self.mask_cost * action.sum(-1)

    def replay(self, inputs: MaskerInputs) -> Replay:
        """Q(h_i, h_j, a), as a bilinear form of the two agents' codes, averaged over both orders."""
        code = self.agent(inputs.features)
        left, right = (side(code).unflatten(-1, (2, -1)) for side in (self.left, self.right))
        ordered = torch.einsum("...iad,...jad->...aij", left, right)
        values = to_pairs(ordered + ordered.mT).mT / 2
        return Replay(BudgetedCuts(values, inputs.live, self.spec.agents, self.share, spend_all=not self.mask_cost))

    def forward(self, scene: Scene) -> Tensor:
        now = scene.now
        distance = torch.linalg.vector_norm(
            now.position[:, :, None] - now.position[:, None], self.spec.distance_norm, -1
        )
        embedding = graph_embedding(torch.cat([now.obs, now.position], -1), distance, now.alive)
        # Eq. 3 grows a hundredfold in a crowd, so only the embedding's direction is kept.
        embedding = nn.functional.rms_norm(embedding, embedding.shape[-1:], eps=1e-6)
        inputs = MaskerInputs(torch.cat([now.obs, embedding], -1), live_pairs(now.alive))
        return scene.act(self, self.replay(inputs).policy, inputs, inputs.live).float()
