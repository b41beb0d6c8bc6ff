import pytest
import torch
from support import CPU, CUES, arena_for, collect, episodes, lively_team, maker, scrambled

from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.maddpg import Maddpg, worst_case
from marlrobust_bench.learners.off_policy import Chunks
from marlrobust_bench.learners.qmix import minimax_values
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import MaddpgSettings, QmixSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.silent import SilentTeam


def test_each_teammates_action_moves_by_the_step_and_a_linear_critic_falls_by_its_slopes():
    weights, actions = torch.randn(3, 1, 1, 3, 4).double(), torch.rand(2, 5, 3, 4).double()
    teammates = ~torch.eye(3, dtype=torch.bool)[:, None, None, :].expand(3, 2, 5, 3)

    def value(joint):
        return (weights * joint).sum((-2, -1))

    worst = worst_case(value, actions, teammates, 0.1)
    torch.testing.assert_close((worst - actions).norm(dim=-1), 0.1 * teammates.double())
    torch.testing.assert_close(value(actions) - value(worst), 0.1 * (weights.norm(dim=-1) * teammates).sum(-1))


def test_minimax_values_by_hand():
    chosen, worst = torch.tensor([4.0, 6, 8]), torch.tensor([0.0, 2, -4])
    assert minimax_values(chosen, worst, torch.tensor([False, True, False]), 0.25).tolist() == [3, 6, 5]


def losses_and_gradients(settings, steps):
    make_task = maker("battle-3m")
    team = lively_team(make_task.spec, SilentTeam)
    learner = make_learner(team, settings, make_task)
    scrambled(learner.critic)
    learner.follow(1.0)
    turn, before, after, _ = collect(arena_for(make_task, team, envs=settings.batch), learner, 12)
    draws = learner.random.counters.clone()
    for step in steps:
        learner.minimax = step
        learner.random.counters.copy_(draws)
        loss = learner.loss(Chunks(turn, before.state, after.reward, after.terminated, after.truncated))
        yield loss.item(), torch.autograd.grad(loss, team.head.weight)[0]


@pytest.mark.parametrize("settings", [MaddpgSettings(), QmixSettings()], ids=["maddpg", "qmix"])
def test_a_vanishing_step_is_the_backbone_and_a_real_one_changes_the_actors_gradient(settings):
    plain, vanishing, real = losses_and_gradients(settings, [0, 1e-12, 0.3])
    torch.testing.assert_close(vanishing, plain)
    assert real[0] != pytest.approx(plain[0], rel=1e-3)
    assert not torch.allclose(real[1], plain[1], rtol=1e-2)


def test_maddpg_learns_to_remember_a_cue():
    team = SilentTeam(CUES.spec, TeamSettings(hidden=16))
    settings = MaddpgSettings(envs=32, length=8, discount=0.5, learning_rate=3e-3, critic_hidden=32)
    Trainer(CUES, seed=0).train(Maddpg(team, CUES.spec, settings, CPU), team, None, 20_000, (0, 1))
    tallies = episodes(CUES).play(team)
    assert torch.equal(tallies["return"], 1 + 3 * tallies["won"])
