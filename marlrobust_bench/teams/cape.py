"""CAPE's encoders (DAAG+CAPE, section 4.2 and appendix E.1). Their loss is in `defenses/daag_cape/contrast.py`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from marlrobust_bench.settings.teams import CapeSettings
from marlrobust_bench.tasks.contract import TaskSpec
from marlrobust_bench.teams.insight import Insight
from marlrobust_bench.teams.player import linear
from marlrobust_bench.teams.policies import ILLEGAL

HEADS = 4


def sinusoids(positions: int, width: int) -> Tensor:
    """Vaswani et al. 2017, section 3.5."""
    angles = torch.arange(positions)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class QueryBlock(nn.Module):
    """A pre-norm Transformer block, computed for one query token only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.query, self.out = nn.LayerNorm(width), linear(width, width, 1), linear(width, width, 1)
        self.keys, self.values = (linear(width, width, 1, bias=False) for _ in range(2))
        self.feed = nn.Sequential(nn.LayerNorm(width), linear(width, 2 * width), nn.ReLU(), linear(2 * width, width, 1))

    def forward(self, token: Tensor, tokens: Tensor, valid: Tensor) -> Tensor:
        """`token` [..., width] attends to the valid `tokens` [..., token, width].

        Key and value weights are applied on the query's side, which saves projecting every token.
        """
        keys, values = (layer.weight.unflatten(0, (HEADS, -1)) for layer in (self.keys, self.values))
        query = self.query(self.norm(token)).unflatten(-1, (HEADS, -1)) / keys.shape[1] ** 0.5
        tokens = self.norm(tokens)
        scores = torch.einsum("...hk,hkw->...hw", query, keys) @ tokens.mT
        mixed = scores.where(valid[..., None, :], ILLEGAL).softmax(-1) @ tokens
        token = token + self.out(torch.einsum("...hw,hkw->...hk", mixed, values).flatten(-2))
        result: Tensor = token + self.feed(token)
        return result


class LocalEncoder(nn.Module):
    """Eq. 10: Transformer blocks over a window of one agent's history, read off a [CLS] token."""

    positions: Tensor

    def __init__(self, settings: CapeSettings) -> None:
        super().__init__()
        width = settings.width
        self.register_buffer("positions", sinusoids(settings.window, width), persistent=False)
        self.summary = nn.Parameter(0.1 * torch.randn(width))
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, HEADS, 2 * width, dropout=0, batch_first=True, norm_first=True)
            for _ in range(settings.blocks - 1)
        )
        self.last_block = QueryBlock(width)

    def forward(self, tokens: Tensor, valid: Tensor) -> Tensor:
        summary: Tensor = self.summary
        tokens = tokens + self.positions
        if self.blocks:
            padding = functional.pad(~valid, (1, 0)).flatten(0, -2)
            tokens = torch.cat([summary.expand(*tokens.shape[:-2], 1, -1), tokens], -2)
            for block in self.blocks:
                tokens = block(tokens.flatten(0, -3), src_key_padding_mask=padding).view_as(tokens)
            summary, tokens = tokens[..., 0, :], tokens[..., 1:, :]
        encoded: Tensor = self.last_block(summary, tokens, valid)
        return encoded


class Cape(Insight):
    """An agent's memory is its last `window` tokens, oldest first, each with a flag that says it is real."""

    def __init__(self, spec: TaskSpec, settings: CapeSettings) -> None:
        super().__init__()
        width, self.window = settings.width, settings.window if settings.local_encoder else 1
        self.size, self.shown, self.memory_size = settings.local_size, settings.local_encoder, self.window * (width + 1)
        self.context_size = settings.global_size if settings.global_encoder else 0
        self.token = nn.Sequential(linear(spec.obs_size, width, 3), nn.ReLU())
        self.local_encoder = LocalEncoder(settings) if settings.local_encoder else None
        self.to_code = linear(width, self.size, 1)
        self.from_code = linear(self.size, width, width**0.5)
        self.team_query = nn.Parameter(0.1 * torch.randn(width))
        self.global_encoder = QueryBlock(width) if settings.global_encoder else None
        self.projection = nn.Sequential(
            linear(width, width), nn.LayerNorm(width), nn.ReLU(), linear(width, settings.global_size, 1)
        )

    def codes(self, tokens: Tensor, valid: Tensor) -> Tensor:
        """Local embeddings, from tokens [..., agent, window, width]. Unit length, or they would drown the view."""
        summary = self.local_encoder(tokens, valid) if self.local_encoder else tokens[..., -1, :]
        return functional.normalize(self.to_code(summary), dim=-1)

    def pooled(self, codes: Tensor, loyal: Tensor) -> Tensor:
        """Eqs. 12 and 13: the team's embedding, of unit length, from its loyal living agents alone."""
        tokens = self.from_code(codes * loyal[..., None])
        if self.global_encoder:
            team = self.global_encoder(self.team_query, tokens, loyal)
        else:
            team = (tokens * loyal[..., None]).sum(-2) / loyal.sum(-1, keepdim=True).clamp(min=1)
        return functional.normalize(self.projection(team), dim=-1)

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        newest = functional.pad(self.token(obs), (0, 1), value=1)
        memory = torch.cat([memory[..., newest.shape[-1] :], newest], -1)
        window = torch.unflatten(memory, -1, (self.window, -1))
        return self.codes(window[..., :-1], window[..., -1] > 0), memory

    def context(self, codes: Tensor, loyal: Tensor) -> Tensor:
        return self.pooled(codes, loyal)[:, None, : self.context_size].expand(-1, codes.shape[1], -1)
