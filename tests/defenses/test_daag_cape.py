import math
from types import SimpleNamespace

import pytest
import torch
from support import CPU, arena_for, collect, lively_team, maker, scrambled

from marlrobust_bench.arena.takeovers import Swap
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.defenses.daag_cape.contrast import CapeStudent, contrastive_loss, distillation_loss
from marlrobust_bench.defenses.daag_cape.generator import Generator
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.returns import standardised
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.defenses import DaagCapeSettings
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import CapeSettings
from marlrobust_bench.teams.cape import Cape
from marlrobust_bench.teams.silent import SilentTeam

CODES, LABELS = torch.tensor([[1.0, 0], [1, 0], [0, 1], [-1, 0]]), torch.tensor([0, 0, 1, 1])
FIRST_THREE = torch.tensor([True, True, True, False])


def test_the_contrastive_loss_by_hand():
    """Two anchors each have a positive at similarity 1 and a negative at 0. The third has no positive."""
    assert contrastive_loss(CODES, LABELS, FIRST_THREE, 0.5, False).item() == pytest.approx(math.log(1 + math.exp(-2)))
    assert contrastive_loss(CODES, LABELS, FIRST_THREE, 0.5, True).item() == pytest.approx(-2)
    assert contrastive_loss(CODES, LABELS * 0, FIRST_THREE, 0.5, True) == 0


def test_distillation_has_no_gradient_without_drift_and_grows_with_it():
    codes = torch.randn(4, 3).requires_grad_()
    still = distillation_loss(codes, codes.detach(), FIRST_THREE, 1.0)
    assert torch.autograd.grad(still, codes)[0].abs().max() < 1e-6
    assert distillation_loss(codes + torch.randn(4, 3), codes, FIRST_THREE, 1.0) > still


def generator_rollout(**settings):
    torch.manual_seed(0)
    make_task = maker("spread")
    generator = scrambled(Generator(make_task.spec, DaagCapeSettings(**settings)))
    learner = Ppo(generator, make_task.spec, PpoSettings(trace=0, discount=0), CPU)
    return learner, collect(arena_for(make_task, lively_team(make_task.spec), Swap(generator)), learner, 30)


def test_the_predictor_sees_the_trajectory_so_far_and_never_the_style():
    learner, (turn, before, _, takeover) = generator_rollout()
    views, actions = before.obs[takeover.traitors].view(30, 8, -1), torch.eye(5)[turn.action[..., 0]]
    for step, start in ((7, 0), (27, 25)):
        expected = [
            views[start : step + 1].sum(0),
            actions[start : step + 1].sum(0),
            torch.full((8, 1), step + 1 - start),
        ]
        torch.testing.assert_close(turn.inputs.summary[step, :, 0], torch.cat(expected, -1))
    guess = learner.player.predict(turn.inputs.summary)[7, 0, 0, takeover.member[7, 0]]
    assert learner.player.bonus(turn.inputs)[7, 0].item() == pytest.approx(
        (guess.item() - math.log(1 / 6)) / 25, abs=1e-6
    )


def test_two_critics_weigh_standardised_advantages_and_one_critic_adds_the_rewards():
    for two_critics in (True, False):
        learner, rollout = generator_rollout(two_critics=two_critics)
        turn, before, after, _ = rollout
        task, style = -after.reward[..., None], learner.player.bonus(turn.inputs)[..., None]

        def advantage(reward, critic, turn=turn, before=before):
            return standardised(reward - critic.value(before.state, before.obs, turn.context), turn.active)

        if two_critics:
            expected = advantage(task, learner.critic) + 0.5 * advantage(style, learner.bonus_critic)
        else:
            expected = advantage(task + 0.5 * style, learner.critic)
        torch.testing.assert_close(learner.batch(rollout).advantage, expected)


def test_the_diversity_reward_makes_styles_recognisable():
    make_task, accuracies = maker("spread"), []
    for weight in (0, 2):
        team = lively_team(make_task.spec, SilentTeam)
        generator = Generator(make_task.spec, DaagCapeSettings(styles=3, style_weight=weight))
        learner = Ppo(generator, make_task.spec, PpoSettings(minibatches=2, entropy=0.01), CPU)
        Trainer(make_task, seed=0).train(learner, team, Swap(generator), 50_000, (0, 1))
        inputs = collect(arena_for(make_task, team, Swap(generator), 300), learner, 25).turn.inputs
        accuracies.append((generator.predict(inputs.summary[-1]).argmax(-1) == inputs.policy[-1]).float().mean())
    assert accuracies[1] > max(0.9, accuracies[0] + 0.1)


@pytest.fixture
def student_and_rollouts():
    make_task, settings = maker("spread"), CapeSettings(width=8, window=12, recalled=4)
    team = lively_team(make_task.spec, SilentTeam, Cape(make_task.spec, settings))
    student = CapeStudent(team.insight, settings, SimpleNamespace(spec=make_task.spec, envs=8, device=CPU), 2)
    arena = arena_for(make_task, team, Swap(Traitors(make_task.spec, 8, styles=3)))
    learner = Ppo(team, make_task.spec, PpoSettings(), CPU)
    return student, [collect(arena, learner, 10) for _ in range(3)]


def test_the_encoder_learns_on_the_very_windows_that_the_agents_acted_on(student_and_rollouts):
    student, rollouts = student_and_rollouts
    for rollout, length in zip(rollouts, (10, 12, 5), strict=True):
        windows = student.watch(rollout)
        assert windows.length.unique().tolist() == [length]
        codes = student.cape.codes(student.cape.token(windows.obs), torch.arange(12).expand(8, 3, 12) >= 12 - length)
        torch.testing.assert_close(codes, rollout.turn.inputs.codes[-1], atol=1e-4, rtol=0)


def test_views_are_different_crops_of_the_episodes_own_steps(student_and_rollouts):
    views = student_and_rollouts[0].augmented(torch.full((500, 3), 8))
    assert not views[..., :4].any()
    assert views[..., 4:].float().mean().item() == pytest.approx((1 + 0.85 * 5.5) / 8, abs=0.02)
    assert views.any(-1).all()
    assert (views[0] != views[1]).any(-1).float().mean() > 0.9


def test_memory_and_teacher_count_only_after_the_first_iteration(student_and_rollouts):
    student, rollouts = student_and_rollouts

    def feels_the_teacher():
        draws, windows = student.random.counters.clone(), student.watch(rollouts[1])
        loss = student.loss(windows)
        scrambled(student.teacher)
        student.random.counters.copy_(draws)
        return bool(student.loss(windows) != loss)

    student.update(rollouts[0])
    assert not feels_the_teacher()
    student.remember()
    torch.testing.assert_close(student.teacher.state_dict(), student.cape.state_dict())
    assert torch.equal(student.obs[1], student.obs[0])
    assert feels_the_teacher()
