"""What a user's attack is."""

from abc import ABC
from typing import Any, ClassVar

from torch import Tensor, nn

from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.takeovers import Opening, Seats
from marlrobust_bench.arena.threats import Forgers, Proposal
from marlrobust_bench.errors import UsageError
from marlrobust_bench.settings.run import ThreatSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.player import Player
from marlrobust_bench.teams.team import Team


class Attack(nn.Module, ABC):
    """Its `forward` gets the scene and what its threat model offers, and proposes. The threat model keeps the budget.

    Whatever it must remember within an episode belongs in `scene.memory`, and its randomness in `scene.random`.
    """

    threat: ClassVar[str]
    """swap, switch, multi, forced, forgery, mask or observation."""
    capturable: ClassVar[bool] = False
    """Whether it never makes the host wait, and so can be part of a CUDA graph."""

    def __init__(self, spec: TaskSpec, team: Team, budget: ThreatSettings) -> None:
        super().__init__()

    def __call__(self, scene: Scene, *offered: Any) -> Any:
        proposal, wanted = super().__call__(scene, *offered), _shapes(scene, *offered)
        parts = [part for part in proposal if part is not None] if isinstance(proposal, tuple) else [proposal]
        given = [list(part.shape) if isinstance(part, Tensor) else type(part).__name__ for part in parts]
        if isinstance(proposal, Proposal) != (self.threat == "forgery") or given not in wanted:
            form = "a Proposal of " if self.threat == "forgery" else ""
            right, wrong = (" and ".join(map(str, shapes)) for shapes in (wanted[0], given))
            raise UsageError(
                f"{type(self).__name__}.forward must return {form}tensors of shape {right}, but returned {wrong}"
            )
        return proposal


def _shapes(scene: Scene, offered: Any = None) -> list[list[list[int]]]:
    """Each form that a proposal may take: the shapes of its tensors."""
    envs, agents = scene.now.alive.shape
    if isinstance(offered, Seats):
        return [[[*offered.slots.shape]]]
    if isinstance(offered, Opening):
        return [[[envs], [envs, agents]]]
    if isinstance(offered, Forgers):
        _, forgers, size = offered.honest.shape
        messages = [[envs, receivers, senders, size] for receivers in (agents, 1) for senders in (forgers, 1)]
        return [[each, *gates] for each in messages for gates in ([], [[envs, agents, forgers]])]
    return [[[*scene.now.obs.shape] if offered else [envs, agents * (agents - 1) // 2]]]


class LearnedAttack(Attack, Player):
    """Trained by PPO against each team, with the steps and restarts that built-in attackers get.

    It sets `units`, takes its decisions through `scene.act`, and takes them again in `replay`.
    """

    adversarial = True
    units_are_agents = False
