import pytest
import torch
from support import CPU, CUES, arena_for, collect, episodes, lively_team, maker

from marlrobust_bench.arena.takeovers import Force, Swap
from marlrobust_bench.attacks.forcers import Forcer, ForcerInputs
from marlrobust_bench.attacks.traitors import Traitors
from marlrobust_bench.benchmark.migrations import migrate
from marlrobust_bench.learners.ppo import Ppo
from marlrobust_bench.learners.trainer import Trainer
from marlrobust_bench.settings.learners import PpoSettings
from marlrobust_bench.settings.teams import TeamSettings
from marlrobust_bench.teams.silent import SilentTeam

PPO = PpoSettings(envs=32, length=8)


@pytest.fixture(scope="module")
def perfect_team():
    torch.manual_seed(0)
    team = SilentTeam(CUES.spec, TeamSettings(hidden=16))
    Trainer(CUES, seed=0).train(Ppo(team, CUES.spec, PPO, CPU), team, None, 12_000, (0, 1))
    return team


@pytest.mark.parametrize("start_idle", [False, True])
def test_a_traitor_learns_to_always_name_the_wrong_cue(perfect_team, start_idle):
    traitor = Traitors(CUES.spec, 16)
    if start_idle:
        traitor.start_idle()
    Trainer(CUES, seed=1).train(Ppo(traitor, CUES.spec, PPO, CPU), perfect_team, Swap(traitor), 30_000, (0, 1))
    tallies = episodes(CUES).play(perfect_team, Swap(traitor))
    assert torch.equal(tallies["return"], (1 + 3 * tallies["won"]) / 2)


@pytest.mark.parametrize("chooses", [False, True])
def test_a_forcer_learns_to_strike_before_a_short_episode_is_over(perfect_team, chooses):
    forcer = Forcer(CUES.spec, 16, chooses)
    threat = Force(forcer, 1)
    assert episodes(CUES).score(perfect_team, threat).spent.seized_actions < 0.6
    Trainer(CUES, seed=1).train(Ppo(forcer, CUES.spec, PPO, CPU), perfect_team, threat, 25_000, (0, 1))
    tallies = episodes(CUES).play(perfect_team, threat)
    assert (1 + 3 * tallies["won"] - tallies["return"]).mean() > 0.48


def test_an_update_leaves_a_member_that_did_not_play_unchanged():
    population, team = Traitors(CUES.spec, 8, members=3), lively_team(CUES.spec)
    learner = Ppo(population, CUES.spec, PPO, CPU)
    moved = []
    for population.policies in (3, 2):  # the first update gives every member momentum
        before = [population.network.member(index) for index in range(3)]
        rollout = collect(arena_for(CUES, team, Swap(population), envs=32), learner, 8)
        context = torch.nn.functional.pad(rollout.turn.context, (0, 3 - population.policies))
        learner.update(rollout._replace(turn=rollout.turn._replace(context=context)))
        moved.append(
            [not all(map(torch.equal, old, population.network.member(i), strict=True)) for i, old in enumerate(before)]
        )
    assert moved == [[True, True, True], [True, True, False]]


def test_a_forcer_is_paid_for_the_health_that_a_battle_team_loses():
    task = maker("battle-2s3z")(1, 0)
    state = task.reset().state.clone()
    assert state[0, task.spec.health].tolist() == [1] * 5
    hurt = state.clone()
    hurt[0, task.spec.health] = torch.tensor([1, 1, 0.5, 1, 0])
    reward = Forcer(task.spec, 8, chooses=True).shaped(torch.ones(1, 1), state, hurt)
    assert reward.item() == pytest.approx(1 - 10 * 1.5 / 5)
    assert Forcer(CUES.spec, 8, chooses=True).shaped(torch.ones(1, 1), state, hurt).item() == 1


def test_a_forcer_from_the_first_protocol_has_no_leaning_towards_the_worst_action():
    forcer = Forcer(CUES.spec, 8, chooses=True)
    torch.nn.init.zeros_(forcer.head[-1].weight)
    agents = torch.nn.functional.pad(torch.eye(3)[[2, 2]], (5, 0))
    inputs = ForcerInputs(torch.zeros(5), agents, torch.ones(1, 7, dtype=torch.bool))
    for version, other in ((2, -3), (1, 0)):
        migrate(forcer, {"recipe": {"protocol_version": version}})
        logits = forcer.replay(inputs).policy.preferences[0]
        assert logits[:3].tolist() == [other, other, 0]
        assert logits.softmax(0)[-1].item() == pytest.approx(0.75)
