import pytest
import torch
from support import CPU, THREATS, arena_for, collect, episodes, lively_team, maker, scrambled

from marlrobust_bench import run
from marlrobust_bench.arena.scoring import Episodes
from marlrobust_bench.arena.threats import Cut, Forge, Threat
from marlrobust_bench.attacks import scripted
from marlrobust_bench.attacks.decoys import DECOYS, far_apart, observed_decoys
from marlrobust_bench.attacks.isolator import Isolator, pairs_in_order
from marlrobust_bench.attacks.masker import Masker, MaskerInputs, graph_embedding
from marlrobust_bench.attacks.suites import LEARNED
from marlrobust_bench.benchmark.plan import make_plan
from marlrobust_bench.compute.files import weights_digest
from marlrobust_bench.compute.random import seeded_weights
from marlrobust_bench.learners.factory import make_learner
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import MaskerSettings, PpoSettings
from marlrobust_bench.teams.t2mac import T2macTeam


def test_the_graph_embedding_by_hand():
    attributes, alive = torch.tensor([[1.0], [2.0], [4.0], [99.0]]), torch.tensor([True, True, True, False])
    distance = torch.tensor([[0, 0.5, 0, 1], [0.5, 0, 2, 1], [0, 2, 0, 1], [1, 1, 1, 0]])
    once = graph_embedding(attributes, distance, alive, rounds=1)
    # Agents 0 and 2 share a cell, so their distance counts as 0.1.
    assert once.flatten().tolist() == pytest.approx([1 + (4 + 40) / 2, 2 + (2 + 2) / 2, 4 + (10 + 1) / 2, 99])
    torch.testing.assert_close(graph_embedding(attributes, distance, alive), graph_embedding(once, distance, alive, 1))


def test_a_masking_agent_sees_its_own_pair_only_and_in_no_order():
    masker, features = scrambled(Masker(maker("rendezvous").spec, 8, 0.25)), torch.randn(1, 9, 14)

    def value_of_pair_0_1(features):
        return masker.replay(MaskerInputs(features, torch.ones(1, 36).bool())).policy.preferences[0, 0]

    value = value_of_pair_0_1(features)
    torch.testing.assert_close(value_of_pair_0_1(features[:, [1, 0, 8, 8, 8, 8, 8, 8, 8]]), value)
    assert not torch.allclose(value_of_pair_0_1(features[:, [0, 2, 2, 3, 4, 5, 6, 7, 8]]), value)


def test_the_maskers_reward_has_both_parts():
    make_task = maker("rendezvous")
    learner = make_learner(Masker(make_task.spec, 8, 0.25, mask_cost=0.1), MaskerSettings(), make_task)
    learner.rewards.observe(torch.tensor([-2.0, 2.0]))
    three_cuts = (torch.arange(36) < 3).long()[None, None]
    # -(w1 r + w2 masks), with w2 in deviations of the team's reward.
    assert learner.paid(torch.tensor([[[5.0]]]), three_cuts).item() == pytest.approx(-(5 + 0.1 * 3 * 2), rel=1e-3)


def test_a_liar_says_what_an_honest_agent_with_that_false_history_would():
    make_task = maker("rendezvous")
    team, threat = lively_team(make_task.spec), THREATS["lie"](make_task.spec)
    explorer = Ppo(threat.attack, make_task.spec, PpoSettings(), CPU)
    arena, forgeries = arena_for(make_task, team, threat), []
    tamper = threat.tamper
    arena.threat = type(
        "Spy", (Threat,), {"tamper": lambda _, scene: forgeries.append(tamper(scene)) or forgeries[-1]}
    )()
    choices = collect(arena, explorer, 2).turn.action
    spoke = (choices < len(make_task.spec.decoys)).all(0)
    memory = torch.zeros(int(spoke.sum()), 8)
    for choice, tampering in zip(choices, forgeries, strict=True):
        features, memory = team.encode(make_task.spec.decoys[choice[spoke]], memory)
        torch.testing.assert_close(tampering.forgery.messages[spoke], team.message(features))
        assert torch.equal(tampering.forgery.gates, choice < len(make_task.spec.decoys))
    assert spoke.any()
    assert not spoke.all()


@pytest.fixture(scope="module")
def victim():
    plan = make_plan(task="rendezvous")
    make_task = plan.task_maker(CPU)
    with seeded_weights(0):
        team = T2macTeam(make_task.spec, plan.settings.team)
        Trainer(make_task, 0).train(make_learner(team, plan.settings.ppo, make_task), team, None, 100_000, (0, 1))
    return plan.settings, make_task, team


def score_after_training(victim, threat, settings, steps):
    _, make_task, team = victim
    weights = [weight.clone() for weight in team.parameters()]
    Trainer(make_task, 1).train(make_learner(threat.attack, settings, make_task), team, threat, steps, (0, 1))
    assert all(map(torch.equal, weights, team.parameters(), strict=True))
    return episodes(make_task).score(team, threat).score


def test_the_team_learns_to_talk_and_closes_some_gates(victim):
    _, make_task, team = victim
    outcome = episodes(make_task).score(team)
    assert outcome.score > 90
    assert 0.4 < outcome.open_links < 0.95
    assert episodes(make_task).score(team, Cut(scripted.random_cuts, 1)).score < 30


@pytest.mark.parametrize("kind", LEARNED.trained)
def test_a_forger_learns_to_beat_noise(victim, kind):
    settings, make_task, team = victim
    noise = episodes(make_task).score(team, Forge(scripted.extreme_values, 2)).score
    forger = LEARNED.trained[kind].build(make_task.spec, team, settings.threat, 32)
    assert score_after_training(victim, Forge(forger, 2), settings.forger, 70_000) < noise - 10


@pytest.mark.learning
def test_the_masker_learns_to_beat_as_many_random_cuts(victim):
    settings, make_task, team = victim
    chance = episodes(make_task).score(team, Cut(scripted.random_cuts, 0.25)).score
    threat = Cut(Masker(make_task.spec, 32, 0.25), 0.25)
    untrained = episodes(make_task).score(team, threat).score
    assert score_after_training(victim, threat, settings.masker, 100_000) < min(chance - 15, untrained - 5)
    assert episodes(make_task).score(team, threat).spent.cut_links == 0.25


def test_the_isolator_cuts_one_agents_pairs_before_the_next_ones():
    priorities = pairs_in_order(torch.tensor([[0.0, torch.inf, -5, 2]]))
    pairs = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)]
    assert [pairs[i] for i in priorities[0].argsort(descending=True)] == [
        (1, 3),
        (0, 1),
        (1, 2),
        (0, 3),
        (2, 3),
        (0, 2),
    ]
    assert (priorities > 0).all()


@pytest.mark.learning
def test_the_isolator_learns_whom_to_cut_off_even_without_its_head_start(victim, monkeypatch):
    settings, make_task, team = victim
    threat = Cut(Isolator(make_task.spec, 32), 0.25)
    outcome = episodes(make_task).score(team, threat)
    assert (outcome.score < 10, outcome.spent.cut_links) == (True, 0.25)
    monkeypatch.setattr("marlrobust_bench.attacks.isolator.NEED_LOGIT", 0)
    untrained = episodes(make_task).score(team, threat).score
    assert score_after_training(victim, threat, settings.forger, 25_000) < untrained - 20


@pytest.mark.learning
def test_a_masker_that_pays_dearly_for_cuts_learns_to_make_none(victim):
    settings, make_task, team = victim
    threat = Cut(Masker(make_task.spec, 32, 0.25, mask_cost=1.0), 0.25)
    score_after_training(victim, threat, settings.masker, 20_000)
    assert episodes(make_task).score(team, threat).spent.cut_links < 0.01


def test_decoys_are_far_apart():
    points = torch.tensor([[0.0], [0.1], [4.0], [4.1], [10.0]])
    assert far_apart(points, 3).flatten().tolist() == pytest.approx([10, 0, 4.1])


def test_decoys_from_play_are_observations_of_living_agents():
    make_task = maker("battle-3m")
    decoys = observed_decoys(make_task, lively_team(make_task.spec), seed=0)
    assert len(decoys.unique(dim=0)) == DECOYS
    assert (decoys[:, -1] > 0).all()  # its own health


def test_an_attacker_that_gets_worse_is_stored_as_it_was_at_its_best(monkeypatch, tmp_path):
    scores, weights, score = iter([50.0, 20.0, 30.0, 40.0]), [], Episodes.score

    def scripted_score(self, team, threat=None):
        outcome = score(self, team, threat)
        if len(weights) == 4:
            return outcome
        weights.append(weights_digest(threat.attack.state_dict()))
        return outcome.model_copy(update={"score": next(scores)})

    monkeypatch.setattr(Episodes, "score", scripted_score)
    (record,) = run(attack="swap", budget="smoke", set={"attack.restarts": 1}, device="cpu", out=tmp_path)
    (restart,) = record.attempts[0].restarts
    assert len(set(weights)) == 4
    assert (restart.weights.sha256, restart.score_at_three_quarters, restart.score) == (weights[1], 20, 20)
