"""A GRU over a whole chunk, with its backward pass written out.

Autograd would record a dozen small operations at every step. Here only what the recurrence forces stays in the loop.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 10  # steps whose intermediate results still fit in a processor's cache


def unroll(cell: nn.GRUCell, inputs: Tensor, state: Tensor, remembers: Tensor) -> Tensor:
    """The cell's state after each of `inputs`, [time, ..., feature]. It is cleared first where `remembers` is false."""
    state, blocks = state.flatten(0, -2), []
    keeps = remembers.flatten(1)[..., None].to(inputs.dtype)
    for block, kept in zip(inputs.flatten(1, -2).split(BLOCK), keeps.split(BLOCK), strict=True):
        drive = functional.linear(block, cell.weight_ih, cell.bias_ih)
        blocks.append(_Unroll.apply(drive, state, kept, cell.weight_hh, cell.bias_hh))
        state = blocks[-1][-1]
    states: Tensor = torch.cat(blocks) if len(blocks) > 1 else blocks[0]
    return states.view(*inputs.shape[:-1], -1)


class _Unroll(torch.autograd.Function):
    """In torch's notation: r resets, z keeps, and n is the candidate state."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, state: Tensor, keeps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        size = state.shape[-1]
        gates = torch.empty_like(drive)  # r, z, and the state's part of n
        before, candidates, states = (drive.new_empty(*drive.shape[:2], size) for _ in range(3))
        reset, keep, recalled = gates.split(size, -1)
        drive_gates, drive_candidate = drive.split(2 * size, -1)
        columns = (keeps, before, gates, gates[..., : 2 * size], drive_gates, drive_candidate, reset, keep, recalled)
        for kept, h, both, r_z, drive_r_z, drive_n, r, z, h_n, n, out in zip(*columns, candidates, states, strict=True):
            torch.addmm(bias, torch.mul(state, kept, out=h), weight.T, out=both)
            r_z.add_(drive_r_z).sigmoid_()
            state = torch.lerp(torch.addcmul(drive_n, r, h_n, out=n).tanh_(), h, z, out=out)
        ctx.save_for_backward(gates, before, candidates, keeps, weight)
        return states

    @staticmethod
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor | None, ...]:
        gates, before, candidates, keeps, weight = ctx.saved_tensors
        reset, keep, recalled = gates.chunk(3, -1)
        # How the next state moves with each gate's input does not depend on later steps, so it is found at once.
        by_candidate = torch.ops.aten.tanh_backward(1 - keep, candidates)
        by_gates = torch.empty_like(gates)
        by_reset, by_keep, by_recalled = by_gates.chunk(3, -1)
        torch.ops.aten.sigmoid_backward(by_candidate * recalled, reset, grad_input=by_reset)
        torch.ops.aten.sigmoid_backward(before - candidates, keep, grad_input=by_keep)
        torch.mul(by_candidate, reset, out=by_recalled)

        slopes, carried = slopes.clone(memory_format=torch.contiguous_format), torch.zeros_like(slopes[0])
        steps = zip(slopes, by_gates, by_gates.unflatten(-1, (3, -1)), keep, keeps, strict=True)
        for slope, flat, by_gate, z, kept in reversed(list(steps)):
            by_gate.mul_(slope.add_(carried)[:, None])
            carried = (slope * z).addmm_(flat, weight).mul_(kept)
        flat = by_gates.flatten(0, 1)
        of_weight, of_bias = flat.T @ before.flatten(0, 1), flat.sum(0)
        torch.mul(by_candidate, slopes, out=by_recalled)  # the drive's third part enters n without the reset
        return by_gates, carried, None, of_weight, of_bias
