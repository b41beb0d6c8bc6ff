"""An attack: every forger says the opposite of what the team says on average.

mrbench check FILE
mrbench run --attack FILE --budget smoke
"""

from marlrobust_bench import Attack
from marlrobust_bench.arena.scene import Scene
from marlrobust_bench.arena.threats import Forgers, Proposal


class Method(Attack):
    threat = "forgery"  # or swap, switch, multi, forced, mask, observation

    def forward(self, scene: Scene, forgers: Forgers) -> Proposal:
        assert scene.speech is not None
        consensus = scene.speech.messages.mean(1)  # [env, feature]
        # Messages are [env, receiver, forger, feature]. The box holds all that the threat model allows.
        return Proposal(forgers.box.at(-consensus.sign()[:, None, None]))
