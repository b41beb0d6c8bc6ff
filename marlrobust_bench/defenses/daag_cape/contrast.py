"""How CAPE's encoders learn (section 4.2): a contrastive loss over styles, with memory and distillation."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor

from marlrobust_bench.arena.rollout import Rollout
from marlrobust_bench.compute.random import RandomStream
from marlrobust_bench.compute.records import map_tensors
from marlrobust_bench.defenses.interface import TrainingContext
from marlrobust_bench.learners.student import Student
from marlrobust_bench.settings.teams import CapeSettings
from marlrobust_bench.teams.cape import Cape
from marlrobust_bench.teams.player import masked_mean
from marlrobust_bench.teams.policies import ILLEGAL


def _pairs(usable: Tensor) -> Tensor:
    return usable[:, None] & usable & ~torch.eye(len(usable), dtype=torch.bool, device=usable.device)


def contrastive_loss(codes: Tensor, labels: Tensor, usable: Tensor, temperature: float, printed: bool) -> Tensor:
    """Eq. 14, with Khosla et al.'s denominator of all other samples; `printed` has the paper's, of negatives only."""
    pairs, scores = _pairs(usable), codes @ codes.T / temperature
    positive = pairs & (labels[:, None] == labels)
    rivals = pairs & ~positive if printed else pairs
    losses = scores.where(rivals, ILLEGAL).logsumexp(-1) - (scores * positive).sum(-1) / positive.sum(-1).clamp(min=1)
    return masked_mean(losses, positive.any(-1) & rivals.any(-1))


def distillation_loss(codes: Tensor, past_codes: Tensor, usable: Tensor, temperature: float) -> Tensor:
    """Eqs. 15 and 16: cross-entropy between each sample's past and present similarities to the others."""
    pairs = _pairs(usable)
    now, past = ((c @ c.T / temperature).where(pairs, ILLEGAL).log_softmax(-1) for c in (codes, past_codes))
    return -masked_mean((past.exp() * now).sum(-1), pairs.any(-1))


class Windows(NamedTuple):
    """The last steps of some episodes."""

    obs: Tensor
    """[sample, agent, step, feature]"""
    length: Tensor
    """[sample, agent]: how many of those steps are the agent's own, in this episode."""
    loyal: Tensor
    """[sample, agent], bool, at the last step."""
    label: Tensor
    """[sample]: iteration x styles + style."""


def joined(*parts: Windows) -> Windows:
    return map_tensors(lambda *tensors: torch.cat(tensors), *parts)


class CapeStudent(Student):
    """Eq. 17. A batch is the latest window of some environments, and as many from memory as `settings.recalled`."""

    settings: CapeSettings

    def __init__(self, cape: Cape, settings: CapeSettings, context: TrainingContext, iterations: int) -> None:
        super().__init__(settings)
        self.cape, self.teacher = cape, copy.deepcopy(cape).requires_grad_(False)
        self.iterations_remembered = 0
        spec = context.spec
        # The windows now being played, and then those that each iteration ended with.
        shape = (1 + iterations, context.envs, spec.agents)
        self.register_buffer("obs", torch.zeros(*shape, cape.window, spec.obs_size))
        self.register_buffer("length", torch.zeros(shape, dtype=torch.int64))
        self.register_buffer("loyal", torch.zeros(shape, dtype=torch.bool))
        self.register_buffer("label", torch.zeros(shape[:2], dtype=torch.int64))
        self.prepare(context.device, cape.parameters())
        self.random = RandomStream(int(torch.randint(2**31, ())), 1, context.device)
        self.register_buffer("draws", self.random.counters)

    def _stored(self, rows: int | slice) -> Windows:
        return Windows(*(self.get_buffer(name)[rows] for name in Windows._fields))

    def remember(self) -> None:
        """End an iteration: its last windows join the memory, and the encoder becomes the teacher."""
        self.iterations_remembered += 1
        map_tensors(Tensor.copy_, self._stored(self.iterations_remembered), self._stored(0))
        self.teacher.load_state_dict(self.cape.state_dict())

    def watch(self, rollout: Rollout) -> Windows:
        assert rollout.takeover
        latest, inputs = self._stored(0), rollout.turn.inputs
        latest.obs.copy_(torch.cat([latest.obs, inputs.obs.movedim(0, -2)], -2)[..., -self.cape.window :, :])
        for remembers in inputs.remembers:
            latest.length.mul_(remembers).add_(1).clamp_(max=self.cape.window)
        latest.loyal.copy_(rollout.turn.active[-1])
        latest.label.copy_(rollout.takeover.member[-1])
        return latest

    def update(self, rollout: Rollout) -> Tensor:
        latest = self.watch(rollout)
        for _ in range(self.settings.updates):
            loss = self.loss(latest)
            self.descend(loss)
        return loss.detach()

    def loss(self, latest: Windows) -> Tensor:
        settings = self.settings
        windows = self._some(latest, settings.batch)
        fresh = len(windows.label)
        if self.iterations_remembered:
            memory = map_tensors(lambda t: t.flatten(0, 1), self._stored(slice(1, 1 + self.iterations_remembered)))
            windows = joined(windows, self._some(memory, settings.recalled))
        views, usable = self.augmented(windows.length), windows.loyal.any(-1)
        codes = self._embed(self.cape, windows, views)
        loss = contrastive_loss(
            codes.flatten(0, 1), windows.label.repeat(2), usable.repeat(2), settings.temperature, settings.printed_loss
        )
        if self.iterations_remembered and settings.distillation:
            with torch.no_grad():
                past = self._embed(self.teacher, map_tensors(lambda t: t[fresh:], windows), views[:1, fresh:])
            drift = distillation_loss(codes[0, fresh:], past[0], usable[fresh:], settings.temperature)
            loss = loss + settings.distillation * drift
        return loss

    def _some(self, windows: Windows, count: int) -> Windows:
        rows = self.random.uniform(len(windows.label))[0].topk(min(count, len(windows.label))).indices
        return map_tensors(lambda tensor: tensor.index_select(0, rows), windows)

    def augmented(self, length: Tensor) -> Tensor:
        """Which steps each of two views keeps, [view, sample, agent, step]: a random crop, less some masked steps.

        The crop's newest step always stays, or attention would spread over the last episode's.
        """
        ages = torch.arange(self.cape.window - 1, -1, -1, device=length.device)
        size, start = self.random.uniform(2, 2, len(length), 1, 1)[0]
        cut = self.settings.crop * size * length[..., None]
        newest = (start * cut).floor()
        shown = self.random.uniform(2, *length.shape, len(ages))[0] >= self.settings.mask
        kept: Tensor = (ages >= newest) & (ages < length[..., None] - cut.floor() + newest) & (shown | (ages == newest))
        return kept

    @staticmethod
    def _embed(cape: Cape, windows: Windows, views: Tensor) -> Tensor:
        tokens = cape.token(windows.obs).expand(len(views), -1, -1, -1, -1)
        return cape.pooled(cape.codes(tokens, views), windows.loyal)
