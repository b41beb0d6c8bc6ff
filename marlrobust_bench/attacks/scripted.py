"""Attacks that need no training."""

import torch
from torch import Tensor

from marlrobust_bench.arena.pairs import to_pairs
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Opening, Seats
from marlrobust_bench.arena.threats import Box, Forgers, Proposal
from marlrobust_bench.teams.channel import live_links
from marlrobust_bench.teams.policies import Categorical


def _noise(scene: Scene, box: Box) -> Tensor:
    return 2 * scene.random.uniform(scene.team.units, *box.low.shape[2:]) - 1


def uniform_noise(scene: Scene, forgers: Forgers) -> Proposal:
    """The DMAC paper's heuristic attack: anything in the valid range."""
    return Proposal(forgers.box.at(_noise(scene, forgers.box)))


def extreme_values(scene: Scene, forgers: Forgers) -> Proposal:
    """AME's heuristic attack: each number is one end of the range."""
    return Proposal(forgers.box.at(_noise(scene, forgers.box).sign()))


def sign_flip(scene: Scene, forgers: Forgers) -> Proposal:
    return Proposal(-forgers.honest[:, None])


def silence(scene: Scene, forgers: Forgers) -> Proposal:
    closed = scene.now.alive.new_zeros(*scene.now.alive.shape, forgers.slots.shape[1])
    return Proposal(forgers.honest[:, None], closed)


def replay_old(scene: Scene, forgers: Forgers) -> Proposal:
    """Each forger keeps repeating the first thing that its slot said in the episode."""
    first = scene.memory("first message", *forgers.honest.shape[1:])
    spoke = scene.memory("spoke", forgers.slots.shape[1], dtype=torch.bool)
    first.copy_(first.where(spoke[..., None], forgers.honest))
    spoke |= scene.now.alive.gather(1, forgers.slots)
    return Proposal(first[:, None].clone())


def noisy_observations(scene: Scene, box: Box) -> Tensor:
    return box.at(_noise(scene, box))


def extreme_observations(scene: Scene, box: Box) -> Tensor:
    return box.at(_noise(scene, box).sign())


def random_cuts(scene: Scene) -> Tensor:
    agents = scene.team.units
    return scene.random.uniform(agents * (agents - 1) // 2)


def busiest_first(scene: Scene) -> Tensor:
    """Cut the pairs that have tried to send most in this episode; chance settles ties."""
    assert scene.speech is not None
    sent = (scene.speech.gates & live_links(scene.now.alive)).float()
    traffic = scene.memory("traffic", *sent.shape[1:]).add_(sent + sent.mT)
    return to_pairs(traffic) + random_cuts(scene)


def idle(scene: Scene, seats: Seats) -> Tensor:
    return torch.full_like(seats.slots, scene.spec.idle_action)


def desert(scene: Scene, seats: Seats) -> Tensor:
    """Where there is no way out of the fight, it is idle."""
    retreat = scene.spec.retreat_action
    return idle(scene, seats) if retreat is None else torch.full_like(seats.slots, retreat)


def random_actions(scene: Scene, seats: Seats) -> Tensor:
    legal = seats.of(scene.now.legal)
    return Categorical(scene.random.uniform(*legal.shape[1:]), legal).greedy()


def random_strikes(scene: Scene, opening: Opening) -> tuple[Tensor, Tensor]:
    """Force a random agent's least preferred action, at a pace that spends the budget in a quarter of the step limit.

    Battles end long before their limit, and any slower would leave much of the budget unspent.
    """
    victim = Categorical(scene.random.uniform(scene.team.units), opening.victims).greedy()
    strikes = scene.random.uniform() < 4 * opening.times / scene.spec.horizon
    return victim.where(strikes, scene.team.units), opening.worst
