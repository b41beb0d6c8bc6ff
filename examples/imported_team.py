"""A team that is trained without mrbench's learners, and then scored by it.

python examples/imported_team.py    # trains it, and writes imported_team.safetensors into this folder
mrbench run --team examples/imported_team.py --attack swap
"""

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from marlrobust_bench import TeamPolicy, make_task

AGENTS, WEIGHTS = 3, "imported_team.safetensors"


def new_network():
    return nn.Sequential(nn.Linear(18 + AGENTS, 64), nn.ReLU(), nn.Linear(64, 5))


def with_slot(obs, slot):
    return torch.cat([obs, nn.functional.one_hot(slot, AGENTS)], -1)


class ImportedTeam(TeamPolicy):
    default_task = "spread"

    def __init__(self, sizes):
        super().__init__(sizes)
        self.network = new_network()
        self.network.load_state_dict(load_file(WEIGHTS))

    def observe(self, obs, slot, memory):
        return with_slot(obs, slot), memory

    def act(self, features, messages, heard):
        return self.network(features)


def train():
    """Stands for your own training: it imitates a teacher that sends agent k to landmark k."""
    torch.manual_seed(0)
    task, network, slots = make_task("spread", envs=64), new_network(), torch.arange(AGENTS)
    optimiser, step = torch.optim.Adam(network.parameters(), 0.01), task.reset()
    pushes = torch.tensor([[0.0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
    for _ in range(500):
        way = step.obs[..., 4:10].unflatten(-1, (AGENTS, 2))[:, slots, slots] - 0.4 * step.obs[..., :2]
        preferences = network(with_slot(step.obs, slots.expand(task.envs, -1)))
        optimiser.zero_grad()
        nn.functional.cross_entropy(preferences.flatten(0, 1), (way @ pushes.T).argmax(-1).flatten()).backward()
        optimiser.step()
        step = task.step(preferences.argmax(-1))
    save_file(network.state_dict(), WEIGHTS)


if __name__ == "__main__":
    train()
