import torch

from marlrobust_bench.teams.recurrence import unroll


def test_states_and_gradients_match_torchs_own_cell_across_resets():
    cell = torch.nn.GRUCell(3, 5).double()
    inputs, first = (torch.randn(*shape).double().requires_grad_() for shape in ((23, 4, 2, 3), (4, 2, 5)))
    remembers, weights = torch.rand(23, 4, 2) < 0.7, torch.randn(23, 4, 2, 5)
    state, expected = first, []
    for now, kept in zip(inputs, remembers, strict=True):
        state = cell(now.flatten(0, 1), (state * kept[..., None]).flatten(0, 1)).view(state.shape)
        expected.append(state)

    def with_gradients(states):
        return states, torch.autograd.grad((weights * states).sum(), [inputs, first, *cell.parameters()])

    torch.testing.assert_close(
        with_gradients(unroll(cell, inputs, first, remembers)), with_gradients(torch.stack(expected))
    )
