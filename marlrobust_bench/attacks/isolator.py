"""An attacker on links that PPO trains to choose whom to cut off.

A team survives scattered cuts, so choosing among agents finds in a few updates what choosing among pairs finds slowly.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from marlrobust_bench.arena.pairs import to_pairs
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.channel import Tampering, live_links
from marlrobust_bench.teams.player import Player, Replay, linear
from marlrobust_bench.teams.policies import Categorical, one_hot

NEED_LOGIT = 3.0


class IsolatorInputs(NamedTuple):
    state: Tensor
    agents: Tensor
    """[..., agent, feature]: its view, its actions with and without messages, and whether it was cut off last."""
    need: Tensor
    """[..., agent]: whether it would act otherwise without messages, how much worse, and whether it was cut off last.

    An agent that is let back in catches up.
    """
    legal: Tensor
    """[..., 1, agent]"""


class Isolator(Player):
    """Cuts its victim's links first, and spends the rest on those whom it ranks next. It starts with the neediest."""

    adversarial = True
    units_are_agents = False
    units = 1

    def __init__(self, spec: TaskSpec, hidden: int) -> None:
        super().__init__()
        self.from_state = linear(spec.state_size, hidden, 0.1)
        self.from_agents = linear(spec.obs_size + 2 * spec.actions + 1, hidden, 1, bias=False)
        self.head = nn.Sequential(nn.ReLU(), linear(hidden, hidden), nn.ReLU(), linear(hidden, 1, 0.01))

    def policy(self, inputs: IsolatorInputs) -> Categorical:
        logits = self.head(self.from_agents(inputs.agents) + self.from_state(inputs.state)[..., None, :])
        return Categorical(logits.mT + NEED_LOGIT * inputs.need[..., None, :], inputs.legal)

    def replay(self, inputs: IsolatorInputs) -> Replay:
        return Replay(self.policy(inputs))

    def forward(self, scene: Scene) -> Tensor:
        now, links = scene.now, live_links(scene.now.alive)
        informed, muted = (Categorical(scene.preferences_under(Tampering(cut=cut)), now.legal) for cut in (None, links))
        chances, alone = informed.preferences.softmax(-1), muted.greedy()
        regret = chances.amax(-1) - chances.gather(-1, alone[..., None])[..., 0]
        last = scene.memory("isolated", scene.team.units)
        agents = torch.cat([now.obs, chances, muted.preferences.softmax(-1), last[..., None]], -1)
        inputs = IsolatorInputs(now.state, agents, (alone != informed.greedy()) + regret + last, now.alive[:, None])
        policy = self.policy(inputs)
        victim = scene.act(self, policy, inputs, links.any(-1).any(-1, keepdim=True))
        last.copy_(one_hot(victim[:, 0], scene.team.units))
        return pairs_in_order(policy.preferences[:, 0].where(last == 0, torch.inf))


def pairs_in_order(scores: Tensor) -> Tensor:
    """Positive priorities, [env, pair], that put all pairs of the agent of highest score first, then the next one's."""
    rank = scores.argsort(stable=True).argsort().float()
    first, second = rank[:, :, None], rank[:, None, :]
    return to_pairs(1 + scores.shape[-1] * first.maximum(second) + first.minimum(second))
