"""A team from elsewhere. This one needs no weights: agents share their readings, and walk to the likeliest exit.

mrbench check FILE
mrbench run --team FILE --attack heuristic --budget smoke
"""

import torch
from torch import Tensor

from marlrobust_bench import Sizes, TeamPolicy

READING_SCALE = 5.0  # brings a reading within the channel's range of -1 to 1


class Method(TeamPolicy):
    default_task = "rendezvous"
    message_size = 4
    corners: Tensor
    moves: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        # Build your networks and load their weights here.
        self.register_buffer("corners", torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]))
        self.register_buffer("moves", torch.tensor([[0, 0], [-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]]))

    def speak(self, features: Tensor) -> Tensor:
        return features[:, :4] / READING_SCALE

    def act(self, features: Tensor, messages: Tensor, heard: Tensor) -> Tensor:
        belief = (features[:, :4] + READING_SCALE * messages.sum(1)).softmax(-1)
        places = features[:, None, 4:] + self.moves
        distances = (places[:, :, None] - self.corners).abs().sum(-1)  # [row, action, corner]
        return -(distances * belief[:, None]).sum(-1)
