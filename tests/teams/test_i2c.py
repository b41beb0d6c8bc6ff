import math

import pytest
import torch
from support import CPU, arena_for, collect, lively_team, maker, scrambled

from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.influence import InfluenceStudent
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import InfluenceSettings, TeamSettings
from marlrobust_bench.tasks.contract import Task, TaskMaker, TaskSpec
from marlrobust_bench.teams.channel import Forgery, Tampering, deliver
from marlrobust_bench.teams.gated import reaches_quantile
from marlrobust_bench.teams.i2c import I2cTeam
from marlrobust_bench.teams.influence import causal_influence, correlation_loss

ALL_LEGAL = torch.ones(2, 2, dtype=torch.bool)


def test_influence_is_zero_for_an_additive_value_and_positive_for_a_matching_game():
    additive = torch.tensor([1.0, 3.0])[:, None] + torch.tensor([0.0, 5.0])
    assert causal_influence(additive, torch.tensor(1), ALL_LEGAL).item() == pytest.approx(0, abs=1e-6)
    # Knowing a_j makes a_i (3/4, 1/4); not knowing it, (1/2, 1/2).
    by_hand = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    assert causal_influence(math.log(3) * torch.eye(2), torch.tensor(0), ALL_LEGAL).item() == pytest.approx(by_hand)


def test_a_teammate_with_one_legal_action_has_no_influence():
    legal = torch.tensor([[True, False], [True, False]])
    assert causal_influence(5 * torch.eye(2), torch.tensor(0), legal).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("percentile", [0, 40, 80])
def test_a_percentile_labels_the_rest_of_the_values(percentile):
    values = torch.randperm(1000).float()
    labels = reaches_quantile(values, torch.ones(1000, dtype=torch.bool), percentile / 100)
    assert labels.sum().item() == pytest.approx(10 * (100 - percentile), abs=1)


def test_a_pairs_influences_are_those_of_the_whole_critic_asked_about_every_pair_of_actions():
    make_task = maker("rendezvous")
    team = lively_team(make_task.spec, I2cTeam)
    student, obs, action = InfluenceStudent(team, PpoSettings(), CPU), torch.randn(9, 6), torch.randint(5, (9,))
    alive, legal, sharpness = torch.ones(9).bool(), torch.ones(9, 5).bool(), team.settings.influence.sharpness

    def value(first, second):
        changed = action.index_put((torch.tensor([2, 7]),), torch.tensor([first, second]))
        return sharpness * team.critic.value(team.critic(obs, changed, alive)[0]).item()

    values = torch.tensor([[value(first, second) for second in range(5)] for first in range(5)])
    expected = [causal_influence(*side, legal[:5]) for side in ((values, action[7]), (values.T, action[2]))]
    found = student.influences(*team.critic(obs, action, alive), torch.tensor([2, 7]), action, legal)
    assert found.max() > 1e-2
    torch.testing.assert_close(found, torch.stack(expected), rtol=0.01, atol=1e-5)


@pytest.mark.parametrize("asked", [True, False])
def test_a_teammate_that_was_not_asked_cannot_change_the_output_even_by_forging(asked):
    team, alive = lively_team(maker("rendezvous").spec, I2cTeam), torch.ones(1, 9, dtype=torch.bool)
    features = team.encode(torch.randn(1, 9, 6), torch.zeros(1, 9, team.memory_size))[0]
    speech = team.speak(features)
    speech.gates[0, 1, 0] = asked

    def preferences(said):
        forgery = Forgery(torch.tensor([[0]]), torch.full((1, 9, 1, 6), said), torch.ones(1, 9, 1, dtype=torch.bool))
        return team.decide(features, deliver(speech, alive, Tampering(forgery))).preferences[0, 1]

    assert torch.equal(preferences(-1.0), preferences(1.0)) != asked


def test_a_request_depends_only_on_the_askers_observation():
    team, obs, alive = lively_team(maker("rendezvous").spec, I2cTeam), torch.randn(50, 9, 6), torch.ones(50, 9).bool()
    changed = obs + 3 * (torch.arange(9) != 0)[:, None]
    first, second = (team.step(view, alive, torch.zeros(50, 9, 8)).speech.gates for view in (obs, changed))
    assert torch.equal(first[:, 0], second[:, 0])
    assert not torch.equal(first, second)


def test_the_regulariser_is_zero_at_its_target():
    values, legal = torch.tensor([1.0, 2.0, 3.0, 99.0]), torch.tensor([True, True, True, False])
    target = torch.tensor([-8.0, 0.0, 8.0, -1e10]).log_softmax(0)
    assert correlation_loss(values, target, legal).item() == pytest.approx(0, abs=1e-6)
    assert correlation_loss(values, torch.full((4,), -math.log(3)), legal).item() == pytest.approx(1.095, abs=1e-3)


def test_the_regulariser_moves_the_policy_and_neither_critic_nor_prior():
    make_task = maker("traffic-easy")
    team = lively_team(make_task.spec, I2cTeam)
    turn = collect(arena_for(make_task, team), make_learner(team, PpoSettings(), make_task), 10).turn
    team.replay(turn.inputs).loss(turn.action).backward()
    moved = {name.split(".")[0] for name, weight in team.named_parameters() if weight.grad is not None}
    assert {"head", "reader", "recur"} <= moved
    assert not moved & {"critic", "prior"}


class Partners(Task):
    """Four agents each see whether they are one of the two who are paid for choosing alike."""

    def __init__(self, envs, device, seed, first_slot):
        super().__init__(TaskSpec(agents=4, obs_size=2, state_size=1, actions=2, horizon=1), envs, device)
        self.restart()

    def restart(self):
        self.now.obs.copy_(torch.eye(2)[(torch.rand(self.envs, 4).argsort() < 2).long()])

    def advance(self, actions):
        self.now.reward.copy_((actions * self.now.obs[..., 1]).sum(-1) != 1)
        self.now.terminated.fill_(True)
        self.restart()

    def tensors(self):
        return {}


def test_the_prior_learns_to_ask_only_where_a_teammates_action_matters():
    make_task = TaskMaker(Partners, CPU)
    influence = InfluenceSettings(quantile=5 / 6, confidence=0.5, sharpness=1, updates=2, regulariser=0)
    team = I2cTeam(make_task.spec, TeamSettings(hidden=16, influence=influence))
    learner = make_learner(team, PpoSettings(length=2, epochs=1, learning_rate=1e-9), make_task)
    Trainer(make_task, seed=0).train(learner, team, None, 260 * 128, (0, 1))
    bystander, partner = team.prior(torch.eye(2)).sigmoid()
    assert bystander.max() < 0.2 < 0.6 < partner.min()


def test_critic_and_prior_are_not_the_learners_to_move():
    team = scrambled(I2cTeam(maker("rendezvous").spec, TeamSettings()))
    assert not {id(weight) for weight in team.gate_parameters()} & {id(weight) for weight in team.rewarded_parameters()}
